package embedded

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

type blobs struct {
	dir     string
	durable bool
}

// prepare also clears away the writes that a crash left unfinished.
func (b *blobs) prepare() error {
	if err := os.RemoveAll(b.incoming()); err != nil {
		return err
	}
	if err := os.MkdirAll(b.incoming(), privateDir); err != nil {
		return err
	}
	return b.syncDir(filepath.Dir(b.dir))
}

// Put writes beside the blob and renames, so that a reader, or a crash, sees the old data or the new.
func (b *blobs) Put(ctx context.Context, name string, data []byte) error {
	if err := cmp.Or(store.CheckBlobName(name), ctx.Err()); err != nil {
		return err
	}
	file, err := os.CreateTemp(b.incoming(), "")
	if err != nil {
		return err
	}
	_, err = file.WriteString(name + "\n")
	if err == nil {
		_, err = file.Write(data)
	}
	err = errors.Join(err, b.sync(file), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), b.path(name))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return b.syncDir(b.dir)
}

func (b *blobs) Get(ctx context.Context, name string) ([]byte, error) {
	if err := cmp.Or(store.CheckBlobName(name), ctx.Err()); err != nil {
		return nil, err
	}
	if info, err := os.Stat(b.path(name)); err == nil {
		if err := store.ReserveBlob(ctx, info.Size()); err != nil {
			return nil, err
		}
	}
	data, err := os.ReadFile(b.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, store.ErrNotFound
	}
	data, named := bytes.CutPrefix(data, []byte(name+"\n"))
	if err == nil && !named {
		return nil, fmt.Errorf("the file of the blob %s is damaged", name)
	}
	return data, err
}

// List reads the first line of every file, which is cheap at the sizes that this store is for.
func (b *blobs) List(ctx context.Context, folder string) ([]string, error) {
	if err := cmp.Or(store.CheckBlobName(folder), ctx.Err()); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(b.dir)
	var names []string
	for _, entry := range files {
		if entry.IsDir() {
			continue
		}
		name, err := firstLine(filepath.Join(b.dir, entry.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if strings.HasPrefix(name, folder+"/") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

func firstLine(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	line, err := bufio.NewReader(file).ReadString('\n')
	return strings.TrimSuffix(line, "\n"), err
}

func (b *blobs) Delete(ctx context.Context, name string) error {
	if err := cmp.Or(store.CheckBlobName(name), ctx.Err()); err != nil {
		return err
	}
	if err := os.Remove(b.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return b.syncDir(b.dir)
}

// path names a file by the hash of the blob's name: "a" and "a/b" are both blobs, and cannot both be paths. The
// name itself is the file's first line.
func (b *blobs) path(name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(b.dir, hex.EncodeToString(sum[:]))
}

func (b *blobs) incoming() string { return filepath.Join(b.dir, "incoming") }

func (b *blobs) sync(file *os.File) error {
	if !b.durable {
		return nil
	}
	return file.Sync()
}

// syncDir makes a change to a directory's entries durable.
func (b *blobs) syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(b.sync(dir), dir.Close())
}
