package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"
)

// Pack returns a narrow archive, which holds only the files that one module needs. It is a tar.gz whose bytes depend
// only on the files' paths, contents and executable bits. Each link is replaced by its target, because the engines do
// not unpack links.
func Pack(files Files) ([]byte, error) {
	tree, err := NewTree(files)
	if err != nil {
		return nil, err
	}
	files, err = tree.Select("")
	if err != nil {
		return nil, err
	}
	return compress(files, gzip.DefaultCompression)
}

// Snapshot returns a whole commit or module package as a tar.gz that [Read] accepts, and whose bytes depend only on the
// files. It keeps the links whose targets are among the files. It leaves out all other links, and the .git and
// .terraform directories.
func Snapshot(files Files) ([]byte, error) {
	files, err := files.contained()
	if err != nil {
		return nil, err
	}
	budget := RepositoryBudget()
	for _, file := range files {
		if err := budget.Spend(int64(len(file.Data))); err != nil {
			return nil, err
		}
	}
	return compress(files, gzip.BestSpeed)
}

// contained returns the files without .git and .terraform, and without links that are broken or lead outside.
func (f Files) contained() (Files, error) {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, func(name string, _ File) bool { return InWorkingDirectory(name) })
	tree, err := NewTree(kept)
	if err != nil {
		return nil, err
	}
	var broken []string
	for name, file := range kept {
		if !file.Link {
			continue
		}
		if _, err := tree.Real(name); err != nil {
			broken = append(broken, name)
		}
	}
	for _, name := range broken {
		delete(kept, name)
	}
	return kept, nil
}

// InWorkingDirectory reports whether a path is, or is inside, a .git or .terraform directory. Archives never hold
// those.
func InWorkingDirectory(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), isWorkingDirectory)
}

func isWorkingDirectory(base string) bool { return base == ".git" || base == ".terraform" }

func compress(files Files, level int) ([]byte, error) {
	packed := bufferFor(files)
	zipped, err := gzip.NewWriterLevel(packed, level)
	if err != nil {
		return nil, err
	}
	entries := tar.NewWriter(zipped)
	for _, name := range files.Names() {
		file := files[name]
		header := tar.Header{
			Name: name, Size: int64(len(file.Data)), Mode: int64(file.mode()),
			Typeflag: tar.TypeReg, ModTime: time.Unix(0, 0), Format: tar.FormatPAX,
		}
		if file.Link {
			header.Typeflag = tar.TypeSymlink
			header.Linkname = string(file.Data)
			header.Size = 0
		}
		err = entries.WriteHeader(&header)
		if err == nil {
			_, err = entries.Write(file.Data[:header.Size])
		}
		if err != nil {
			return nil, fmt.Errorf("packing %q: %w", name, err)
		}
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		return nil, fmt.Errorf("closing an archive: %w", err)
	}
	return packed.data, nil
}

// boundedBuffer holds an archive as it is written.
type boundedBuffer struct{ data []byte }

// bufferFor allocates the worst-case size at once. A growing buffer could use three times the archive's size.
func bufferFor(files Files) *boundedBuffer {
	const headers = 128
	size := headers
	for name, file := range files {
		size += headers + len(name) + len(file.Data)
	}
	return &boundedBuffer{make([]byte, 0, min(size+size/100, MaxDownloadSize))}
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > MaxDownloadSize {
		return 0, TooLarge("The repository's files are larger than %d MiB when compressed.", MaxDownloadSize>>20)
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

func (f File) mode() fs.FileMode {
	if f.Executable {
		return 0o755
	}
	return 0o644
}
