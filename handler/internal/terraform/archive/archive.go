// Package archive reads and writes the archives that carry source code.
//
// Input is untrusted, so it is held in memory and limited in size. Nothing that this package writes can point outside
// its directory. A narrow archive ([Pack]) holds only regular files, and a [Snapshot] holds only links that stay inside
// it.
package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
)

// The size limits. MaxSize and MaxFiles apply to a narrow archive, and the others to a repository at one commit.
const (
	MaxDownloadSize    = 256 << 20
	MaxRepositorySize  = 512 << 20
	MaxRepositoryFiles = 200_000
	MaxSize            = 128 << 20
	MaxFiles           = 20_000

	maxPathLength = 1024
	maxPathDepth  = 64
)

// File is a regular file or a symbolic link.
type File struct {
	// Data is the content or, for a link, the target.
	Data       []byte
	Executable bool
	Link       bool
}

// Files holds files by their slash-separated paths. Directories are implied.
type Files map[string]File

// Digest returns the SHA-256 of data, in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// DigestFile returns the [Digest] of a file, without holding it in memory.
func DigestFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// CheckPath refuses a path unless it is a simple relative path on every operating system.
func CheckPath(name string) error {
	hasDrive := len(name) > 1 && name[1] == ':'
	switch {
	case len(name) > maxPathLength || strings.Count(name, "/") >= maxPathDepth:
		return unsafe("The path %.80q… has more than %d bytes or %d levels. Shorten it.", name, maxPathLength, maxPathDepth)
	case !fs.ValidPath(name) || name == "." || hasDrive || strings.Contains(name, `\`) ||
		strings.ContainsFunc(name, unicode.IsControl):
		return unsafe(`The path %q could lead outside its directory. Use a relative path in UTF-8, `+
			`without "..", backslashes or control characters.`, name)
	}
	return nil
}

// Budget counts files and bytes before they are read, and refuses them when they exceed its limits.
type Budget struct {
	what               string
	maxFiles, maxBytes int64
	files, bytes       int64
	// reserve reserves memory for the counted files. It is nil if they are not held in memory.
	reserve  func(bytes int64) error
	reserved int64
}

// maxFileSize is small enough to leave room for the copies of a file that are made while it is read.
const maxFileSize = 128 << 20

// entrySize estimates the memory for a file's path and map entries, assuming the longest path.
const entrySize = 1500

type wholeKey struct{}

// WithParentBudget returns a context for reading further parts of a repository, such as its submodules. Reading a part
// then fails as soon as it exceeds what is left of the whole repository's budget, before all of it is in memory.
func WithParentBudget(ctx context.Context, whole *Budget) context.Context {
	return context.WithValue(ctx, wholeKey{}, whole)
}

// Within makes a new budget reserve memory for everything that it counts, and returns the budget.
func (b *Budget) Within(ctx context.Context) *Budget {
	if whole, ok := ctx.Value(wholeKey{}).(*Budget); ok {
		b.files, b.bytes = whole.files, whole.bytes
		b.reserved = whole.bytes + whole.files*entrySize
	}
	b.reserve = func(bytes int64) error { return memory.Reserve(ctx, bytes) }
	return b
}

// RepositoryBudget returns the budget of a repository at one commit.
func RepositoryBudget() *Budget {
	return &Budget{what: "repository", maxFiles: MaxRepositoryFiles, maxBytes: MaxRepositorySize}
}

func archiveBudget() *Budget { return &Budget{what: "module", maxFiles: MaxFiles, maxBytes: MaxSize} }

// Spend counts one file or directory of the given size.
func (b *Budget) Spend(size int64) error {
	b.files++
	if b.files > b.maxFiles {
		return TooLarge("The %s has more than %d files and directories.", b.what, b.maxFiles)
	}
	return b.Grow(size)
}

// Grow counts more bytes without counting another file.
func (b *Budget) Grow(size int64) error {
	if size < 0 || size > b.maxBytes-b.bytes {
		return TooLarge("The %s's files add up to more than %d MiB.", b.what, b.maxBytes>>20)
	}
	if size > maxFileSize {
		return TooLarge("The %s has a file of more than %d MiB.", b.what, maxFileSize>>20)
	}
	b.bytes += size
	if need := b.bytes + b.files*entrySize; b.reserve != nil && need > b.reserved {
		more := need - b.reserved + need/16
		b.reserved += more
		return b.reserve(more)
	}
	return nil
}

// TooLarge returns the problem for source code that exceeds a limit. It appends advice on how to fix that.
func TooLarge(format string, args ...any) error {
	return problem.New(problem.TooLarge, "archive_too_large",
		format+" Remove what the module does not need, or give it a directory or repository of its own.", args...)
}

func unsafe(format string, args ...any) error {
	return problem.New(problem.Invalid, "unsafe_archive", format, args...)
}
