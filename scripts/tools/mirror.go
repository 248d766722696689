package main

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// registries are the hosts that Terraform and OpenTofu assume for "hashicorp/NAME".
var registries = []string{"registry.terraform.io", "registry.opentofu.org"}

// providerPath is where an unpacked mirror keeps a provider, relative to the mirror.
func (f folder) providerPath(registry string, p pin) string {
	return filepath.Join(registry, "hashicorp", p.name, p.version, f.platform.String(), p.fileName())
}

func (f folder) lockPath(registry string, p pin) string {
	return f.path("locks", registry, p.name+".hcl")
}

func (f folder) providerFiles(p pin) []string {
	var files []string
	for _, registry := range registries {
		files = append(files, f.path("providers", f.providerPath(registry, p)), f.lockPath(registry, p))
	}
	return files
}

func (f folder) addProvider(p pin, executable string) error {
	hash, err := packageHash(executable, p.fileName())
	if err != nil {
		return err
	}
	for _, registry := range registries {
		// Remove other versions too, or a module without a lock file could choose one of them.
		if err := os.RemoveAll(f.path("providers", registry, "hashicorp", p.name)); err != nil {
			return err
		}
		// Use a hard link, because the package that holds the executable will be pruned.
		link := func(temp string) error { return os.Link(executable, temp) }
		if err := replace(f.path("providers", f.providerPath(registry, p)), link); err != nil {
			return err
		}
		block := fmt.Sprintf("provider %q {\n  version = %q\n  hashes = [\n    %q,\n  ]\n}\n",
			registry+"/hashicorp/"+p.name, p.version, hash)
		if err := writeFile(f.lockPath(registry, p), block); err != nil {
			return err
		}
	}
	return nil
}

// packageHash returns the "h1:" hash of a provider package that holds only this file, under the given name.
func packageHash(path, name string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content := sha256.New()
	if _, err := io.Copy(content, file); err != nil {
		return "", err
	}
	listing := sha256.Sum256(fmt.Appendf(nil, "%x  %s\n", content.Sum(nil), name))
	return "h1:" + base64.StdEncoding.EncodeToString(listing[:]), nil
}

// writeCLIConfig writes a CLI configuration with no direct installation method, so an engine that uses it never calls a
// registry.
func (f folder) writeCLIConfig() error {
	mirror := strings.ReplaceAll(strconv.Quote(f.path("providers")), "${", "$${")
	config := "disable_checkpoint = true\n\nprovider_installation {\n  filesystem_mirror {\n    path = " + mirror +
		"\n  }\n}\n"
	return writeFile(f.path("terraformrc"), config)
}
