package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// The default paths at which the stateless routes look for OpenTofu and for providers.
const (
	tofuPath   = "binaries/tofu"
	mirrorPath = "provider"
)

const (
	tofuPackage    = "github.com/opentofu/opentofu/cmd/tofu"
	providerPrefix = "terraform-provider-"
	localSettings  = "local.settings.json"
)

// contents are the package's files, by their paths in it.
type contents map[string]file

type file struct {
	source     string
	executable bool
}

// contents lists every file of the package except the Plangate program.
func (o options) contents() (contents, error) {
	bindings, _ := filepath.Glob("functions/*/function.json") // Only a faulty pattern is an error.
	if len(bindings) == 0 {
		return nil, errors.New("there is no functions folder here; run `make package` in the repository's root")
	}
	c := contents{"host.json": {source: "host.json"}}
	for _, source := range bindings {
		// The Functions host looks for functions only in folders directly under the package's root.
		c[strings.TrimPrefix(source, "functions/")] = file{source: source}
	}
	if o.tofu != "" {
		if err := checkTofu(o.tofu, o.target); err != nil {
			return nil, err
		}
		c[tofuPath] = file{source: o.tofu, executable: true}
	}
	if o.mirror != "" {
		if err := c.addProviders(o.mirror, o.target); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// checkTofu checks that a file is OpenTofu for the target platform. It reads the build information that Go embeds in a
// program, because the file's name proves nothing and the program may not run on this machine. It searches the bytes
// directly, because debug/buildinfo cannot read conda-forge's builds.
func checkTofu(source, target string) error {
	content, err := os.ReadFile(source)
	if err != nil {
		return fmt.Errorf("TOFU must name the OpenTofu program: %w", err)
	}
	records := func(line string) bool { return bytes.Contains(content, []byte(line+"\n")) }
	if !records("path\t" + tofuPackage) {
		return fmt.Errorf("%s is not the unpacked OpenTofu program; Terraform is never packaged, because of its license",
			source)
	}
	system, processor, _ := strings.Cut(target, "_")
	if !records("build\tGOOS="+system) || !records("build\tGOARCH="+processor) {
		return fmt.Errorf("%s is for another system or processor; give OpenTofu's release for %s", source, target)
	}
	return nil
}

// addProviders adds the target platform's providers from a mirror, unpacked or zipped, with their licenses. Nothing
// else is copied, so an engine that is kept in the mirror stays out of the package.
func (c contents) addProviders(mirror, target string) error {
	const provider = "*/*/*/" // registry, namespace, name
	unpacked := provider + "*/" + target + "/"
	found := 0
	for _, pattern := range []string{
		unpacked + providerPrefix + "*", unpacked + "LICENSE*", provider + providerPrefix + "*_" + target + ".zip",
	} {
		names, _ := fs.Glob(os.DirFS(mirror), pattern) // Only a faulty pattern is an error.
		for _, name := range names {
			isProvider := strings.HasPrefix(path.Base(name), providerPrefix)
			if isProvider {
				found++
			}
			c[path.Join(mirrorPath, name)] = file{filepath.Join(mirror, name), isProvider && path.Ext(name) != ".zip"}
		}
	}
	if found == 0 {
		return fmt.Errorf("%s holds no provider for %s; fill it with `go run ./scripts/mirror`", mirror, target)
	}
	return nil
}

// withLocalSettings adds the settings file that `func start` needs: the checkout's own, or else the sample. The file
// can hold secrets, so it is never put in the zip.
func (c contents) withLocalSettings() contents {
	source := localSettings
	if _, err := os.Stat(source); err != nil {
		source = "local.settings.sample.json"
	}
	all := maps.Clone(c)
	all[localSettings] = file{source: source}
	return all
}
