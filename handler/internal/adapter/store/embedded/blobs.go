package embedded

import (
	"bufio"
	"bytes"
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

// prepare creates the directories, and removes any unfinished writes that a crash has left.
func (b *blobs) prepare() error {
	if err := os.RemoveAll(b.incoming()); err != nil {
		return err
	}
	if err := os.MkdirAll(b.incoming(), privateDir); err != nil {
		return err
	}
	return b.syncDir(filepath.Dir(b.dir))
}

// Put writes a temporary file and renames it, so that a reader sees either the old data or the new, even after a crash.
func (b *blobs) Put(ctx context.Context, name string, data []byte) error {
	if err := checkBlobCall(ctx, name); err != nil {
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
	if err := checkBlobCall(ctx, name); err != nil {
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

// List reads the name from the first line of every file. That is fast enough for the amount of data that this store is
// meant for.
func (b *blobs) List(ctx context.Context, folder string) ([]string, error) {
	if err := checkBlobCall(ctx, folder); err != nil {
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

// checkBlobCall returns an error if the name is invalid or the context has ended.
func checkBlobCall(ctx context.Context, name string) error {
	if err := store.CheckBlobName(name); err != nil {
		return err
	}
	return ctx.Err()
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
	if err := checkBlobCall(ctx, name); err != nil {
		return err
	}
	if err := os.Remove(b.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return b.syncDir(b.dir)
}

// path returns the file that holds a blob. The file is named after a hash of the blob's name, because "a" and "a/b" can
// both be blobs but cannot both be files. The blob's name is stored as the file's first line.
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
