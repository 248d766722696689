// Package starter writes the starter repository that a team needs to run operations in its own CI. It also serves the
// runner program that the repository's pipeline downloads.
package starter

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/runner/callback"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

//go:embed all:templates
var templates embed.FS

// The platforms that there is a starter for.
const (
	GitHub      = "github"
	AzureDevOps = "azure-devops"
)

// The paths of the pipelines in a starter.
const (
	WorkflowFile = ".github/workflows/plangate.yml"
	PipelineFile = "azure-pipelines.yml"
)

// Options says what starter to write.
type Options struct {
	Platform string
	// URL is the service's address, without /api.
	URL string
	// Checksum is the SHA-256, in hex, of the runner that the service provides for download.
	Checksum string
	// Engine is the engine whose checksum the set-up steps tell the admin to add.
	Engine string
}

var (
	// The URL is pasted into the pipeline, so it may have only characters that mean nothing special in a quoted YAML
	// string or in either platform's expressions.
	urlPattern      = regexp.MustCompile(`^[A-Za-z0-9._~:/\[\]-]+$`)
	checksumPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

func (o *Options) check() error {
	var faults problem.Fields
	o.URL = strings.TrimRight(strings.TrimSpace(o.URL), "/")
	o.Checksum = strings.ToLower(strings.TrimSpace(o.Checksum))
	if o.Platform != GitHub && o.Platform != AzureDevOps {
		faults.Add("platform", "there is no starter for %.40q: choose %s or %s", o.Platform, GitHub, AzureDevOps)
	}
	if address, err := callback.ParseURL(o.URL); err != nil {
		faults.Add("--url", "%v", err)
	} else if !urlPattern.MatchString(o.URL) || path.Base(address.Path) == "api" {
		faults.Add("--url", "give the service's address alone, without /api, a query or special characters")
	}
	if !checksumPattern.MatchString(o.Checksum) {
		faults.Add("--checksum", "give the 64 hex digits that the service shows at %s", ChecksumPath)
	}
	if o.Engine != protocol.OpenTofu && o.Engine != protocol.Terraform {
		faults.Add("--engine", "choose %s or %s", protocol.OpenTofu, protocol.Terraform)
	}
	return faults.Err()
}

// Render returns a starter's files by their slash-separated paths.
func Render(options Options) (map[string][]byte, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	values := map[string]string{
		"URL": options.URL, "Checksum": options.Checksum, "BinaryPath": BinaryPath, "ChecksumPath": ChecksumPath,
		"Engine": options.Engine,
	}
	files := map[string][]byte{}
	for _, dir := range []string{"templates/common", "templates/" + options.Platform} {
		err := fs.WalkDir(templates, dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[strings.TrimSuffix(strings.TrimPrefix(name, dir+"/"), ".tmpl")], err = render(name, values)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("rendering the starter: %w", err)
		}
	}
	return files, nil
}

func render(name string, values map[string]string) ([]byte, error) {
	// The templates use square brackets, because both platforms use double braces for their own expressions.
	parsed, err := template.New(path.Base(name)).Delims("[[", "]]").Option("missingkey=error").
		ParseFS(templates, name, "templates/parts.tmpl")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = parsed.Execute(&text, values)
	return text.Bytes(), err
}

// Write writes a starter into dir, and returns the paths of its files. If any of those files already exists, it writes
// nothing.
func Write(dir string, options Options) ([]string, error) {
	files, err := Render(options)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(files))
	existing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err != nil
	})
	if len(existing) > 0 {
		return nil, problem.New(problem.Conflict, "file_exists",
			"%s already has %s, so nothing was written. Choose another directory, and copy from there what you need.",
			dir, strings.Join(existing, ", "))
	}
	for _, name := range names {
		if err := create(filepath.Join(dir, name), files[name]); err != nil {
			return nil, fmt.Errorf("writing the starter: %w", err)
		}
	}
	return names, nil
}

//nolint:gosec // These are a repository's ordinary files, and hold no secret.
func create(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
