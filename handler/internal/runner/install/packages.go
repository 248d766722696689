package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	gogit "github.com/go-git/go-git/v5"

	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// Packages fetches each archive once, and writes copies of it.
type Packages struct {
	service Service
	// dir holds one unmodified copy of each archive.
	dir   string
	files map[string]archive.Files
}

// NewPackages returns a Packages for one run, which keeps its files in dir.
func NewPackages(service Service, dir string) *Packages {
	return &Packages{service: service, dir: dir, files: map[string]archive.Files{}}
}

// Fetch downloads an archive, verifies its digest, and returns its files.
func (p *Packages) Fetch(ctx context.Context, digest string) (archive.Files, error) {
	data, err := p.service.Archive(ctx, digest)
	if err != nil {
		return nil, fmt.Errorf("fetching the archive %s: %w", digest, err)
	}
	if got := archive.Digest(data); got != digest {
		return nil, fmt.Errorf("the archive %s arrived with the digest %s, so it is not the approved code", digest, got)
	}
	return archive.Read(data)
}

// Copy writes an archive to dir, replacing what is there. Only the files in moduleDir are really copied. The others are
// linked, so that many calls into one large repository use little space.
func (p *Packages) Copy(ctx context.Context, digest, moduleDir, dir string) error {
	if p.files[digest] == nil {
		files, err := p.Fetch(ctx, digest)
		if err != nil {
			return err
		}
		if err := p.keep(digest, files); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	own := func(name string) bool { return moduleDir == "" || strings.HasPrefix(name, moduleDir+"/") }
	return p.files[digest].WriteLinked(dir, filepath.Join(p.dir, digest), own)
}

// archiveDownload uploads a package that the engine has downloaded to the service, and returns its digest.
func (p *Packages) archiveDownload(ctx context.Context, dir string) (string, error) {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return "", errors.New("it is a path on the runner; call it by a relative path, or by its git or registry address")
	}
	files, err := archive.ReadDir(dir)
	if err != nil {
		return "", err
	}
	data, err := archive.Snapshot(files)
	if err != nil {
		return "", err
	}
	digest := archive.Digest(data)
	if p.files[digest] != nil {
		return digest, nil
	}
	if err := p.service.Upload(ctx, data); err != nil {
		return "", err
	}
	return digest, p.keep(digest, files)
}

func (p *Packages) keep(digest string, files archive.Files) error {
	p.files[digest] = files
	return files.Write(filepath.Join(p.dir, digest))
}

// commitOf returns the commit of a downloaded package, or "" if the package did not come from git.
func commitOf(dir string) string {
	repository, err := gogit.PlainOpen(dir)
	if err != nil {
		return ""
	}
	head, err := repository.Head()
	if err != nil {
		return ""
	}
	return head.Hash().String()
}
