package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

const downloadTimeout = 15 * time.Minute

var errNoExecutable = errors.New("the archive does not hold it")

// fromReleases downloads each tool from its official releases.
func (in installer) fromReleases(ctx context.Context, missing []pin) error {
	for _, p := range missing {
		in.logf("%s from its official releases", p)
		executable, err := in.fetchRelease(ctx, p)
		if err != nil {
			return fmt.Errorf("download %s: %w", p, err)
		}
		if err := in.add(p, executable); err != nil {
			return err
		}
	}
	return nil
}

// fetchRelease returns the path of the executable, unpacked from an archive that matched its published checksum.
func (in installer) fetchRelease(ctx context.Context, p pin) (string, error) {
	base := in.platform.expand(p.release.base, p.version)
	name := in.platform.expand(p.release.archive, p.version)
	want, err := publishedSum(ctx, base+in.platform.expand(p.release.sums, p.version), name)
	if err != nil {
		return "", err
	}
	dir, err := in.newPackage(p.name)
	if err != nil {
		return "", err
	}
	archive, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()

	sum := sha256.New()
	if err := download(ctx, base+name, io.MultiWriter(archive, sum)); err != nil {
		return "", err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != want {
		return "", fmt.Errorf("%s has the SHA-256 %s, but its makers publish %s; it was not installed", name, got, want)
	}
	unpack := unpackTarGz
	if strings.HasSuffix(name, ".zip") {
		unpack = unpackZip
	}
	executable := filepath.Join(dir, p.fileName())
	if err := unpack(archive.Name(), executable); err != nil {
		return "", fmt.Errorf("unpack %s from %s: %w", p.fileName(), name, err)
	}
	return executable, nil
}

// publishedSum finds a file's checksum in a list in the format of sha256sum.
func publishedSum(ctx context.Context, url, name string) (string, error) {
	var sums strings.Builder
	if err := download(ctx, url, &sums); err != nil {
		return "", err
	}
	for line := range strings.Lines(sums.String()) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == name {
			return strings.ToLower(fields[0]), nil
		}
	}
	return "", fmt.Errorf("%s has no checksum for %s", url, name)
}

func download(ctx context.Context, url string, to io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// isEntryOf reports whether an archive's entry is the executable. A provider's name may end in its protocol, as "_x5".
func isEntryOf(entry, executable string) bool {
	name, _, _ := strings.Cut(path.Base(entry), "_x")
	return name == filepath.Base(executable)
}

func unpackZip(archive, executable string) error {
	files, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer files.Close()
	for _, file := range files.File {
		if file.Mode().IsRegular() && isEntryOf(file.Name, executable) {
			content, err := file.Open()
			if err != nil {
				return err
			}
			return errors.Join(writeExecutable(executable, content), content.Close())
		}
	}
	return errNoExecutable
}

func unpackTarGz(archive, executable string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		switch {
		case errors.Is(err, io.EOF):
			return errNoExecutable
		case err != nil:
			return err
		case header.Typeflag == tar.TypeReg && isEntryOf(header.Name, executable):
			return writeExecutable(executable, files)
		}
	}
}

func writeExecutable(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700) //nolint:gosec // A program must run.
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
