package local

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/textfile"
)

// KeySize is the length of a vault key in bytes.
const KeySize = 32

// ParseKey reads a key from base64 text, in either alphabet, padded or not.
func ParseKey(text string) ([]byte, error) {
	const fix = "make one with `openssl rand -base64 32`"
	text = strings.NewReplacer("-", "+", "_", "/").Replace(strings.TrimRight(strings.TrimSpace(text), "="))
	key, err := base64.RawStdEncoding.DecodeString(text)
	if err != nil {
		return nil, errors.New("the vault key is not base64; " + fix)
	}
	if len(key) != KeySize {
		return nil, fmt.Errorf("the vault key has %d bytes, and must have %d; %s", len(key), KeySize, fix)
	}
	return key, nil
}

// LoadOrCreateKey returns the key in a file, first making the file if there is none. A file that holds no key is
// refused and never replaced.
func LoadOrCreateKey(path string) ([]byte, error) {
	key, err := loadKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = createKey(path)
		if err == nil || errors.Is(err, fs.ErrExist) {
			key, err = loadKey(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("vault key file %s: %w", path, err)
	}
	return key, nil
}

func loadKey(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	return ParseKey(string(text))
}

// createKey writes a new key to a temporary file, and then hard-links the file into place. Unlike a rename, a link
// fails if another process has already created the key.
func createKey(path string) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".key")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Remove(file.Name())) }()
	key := make([]byte, KeySize)
	_, _ = rand.Read(key) // It never fails.
	_, err = file.WriteString(base64.StdEncoding.EncodeToString(key) + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Link(file.Name(), path)
}
