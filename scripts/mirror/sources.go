package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const maxDownload = 1 << 30

// fromRelease downloads a provider's release and verifies its checksum. It uses the file names that the registries
// require of every release.
func (p provider) fromRelease(ctx context.Context, base string) ([]byte, error) {
	if base == "" {
		base = fmt.Sprintf("https://github.com/%s/%s/releases/download/v%s", p.namespace, p.project(), p.version)
	}
	base = strings.TrimRight(base, "/") + "/"
	stem := p.project() + "_" + p.version + "_"
	sums, err := get(ctx, base+stem+"SHA256SUMS")
	if err != nil {
		return nil, err
	}
	name := stem + p.platform + ".zip"
	archive, err := get(ctx, base+name)
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(sums, fmt.Appendf(nil, "%x  %s", sha256.Sum256(archive), name)) {
		return nil, fmt.Errorf("%s does not have the checksum that its release lists, so it is not used", name)
	}
	return p.unzip(archive)
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s; check -version and -platform", url, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxDownload))
}

func (p provider) fromDisk(ctx context.Context, path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return p.build(ctx, path)
	}
	content, err := os.ReadFile(path)
	if err == nil && strings.EqualFold(filepath.Ext(path), ".zip") {
		return p.unzip(content)
	}
	return content, err
}

func (p provider) unzip(archive []byte) ([]byte, error) {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, fmt.Errorf("reading the zip: %w", err)
	}
	programs, err := fs.Glob(files, p.project()+"*")
	if err != nil || len(programs) != 1 {
		return nil, fmt.Errorf("the zip should hold one file named %s*, and it holds %d", p.project(), len(programs))
	}
	return fs.ReadFile(files, programs[0])
}

// build compiles a provider from source. It links statically, because the service's system may have a different C
// library or none.
func (p provider) build(ctx context.Context, source string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "mirror-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, p.project())
	system, processor, _ := strings.Cut(p.platform, "_")
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", program, ".")
	cmd.Dir = source
	cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH="+processor, "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", source, err, out)
	}
	return os.ReadFile(program)
}
