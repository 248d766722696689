package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
)

// maxTarStream limits the whole tar stream. The tar reader consumes some headers without returning an entry, so limits
// on entries are not enough.
const maxTarStream = MaxRepositorySize + MaxRepositoryFiles*4096

// Download reads an archive from a git host, within [MaxDownloadSize] and the service's memory budget.
func Download(ctx context.Context, body io.Reader) ([]byte, error) {
	data, err := memory.ReadAll(ctx, body, MaxDownloadSize)
	if errors.Is(err, memory.ErrTooLarge) {
		return nil, TooLarge("The download is larger than %d MiB.", MaxDownloadSize>>20)
	}
	return data, err
}

// Read returns the files of a tar.gz or zip archive. It does not follow links; use a [Tree] for that.
func Read(data []byte) (Files, error) { return ReadWithin(context.Background(), data) }

// ReadWithin is like [Read], but reserves memory for the files from the service's budget.
func ReadWithin(ctx context.Context, data []byte) (Files, error) {
	if len(data) > MaxDownloadSize {
		return nil, TooLarge("The archive is larger than %d MiB.", MaxDownloadSize>>20)
	}
	r := reader{files: Files{}, budget: RepositoryBudget().Within(ctx)}
	read := r.readTar
	if bytes.HasPrefix(data, []byte("PK")) {
		read = r.readZip
	}
	err := read(data)
	if _, isProblem := problem.As(err); err != nil && !isProblem && ctx.Err() == nil {
		err = problem.New(problem.Invalid, "unreadable_archive",
			"This is not a whole tar.gz or zip archive (%v). Fetch it again.", err)
	}
	if err != nil {
		return nil, err
	}
	return r.files, nil
}

// ReadWrapped is like [ReadWithin] for an archive that has one directory around all its files, as GitHub's do, and
// strips that directory. The wrapper cannot be detected, because a repository with a single directory looks the same.
func ReadWrapped(ctx context.Context, data []byte) (Files, error) {
	wrapped, err := ReadWithin(ctx, data)
	if err != nil {
		return nil, err
	}
	files := make(Files, len(wrapped))
	var wrapper string
	for name, file := range wrapped {
		top, rest, nested := strings.Cut(name, "/")
		if !nested || wrapper != "" && top != wrapper {
			return nil, problem.New(problem.Invalid, "unreadable_archive",
				"The archive should have one directory around all its files, and does not. Check the repository's URL.")
		}
		wrapper = top
		files[rest] = file
	}
	return files, nil
}

type reader struct {
	files  Files
	budget *Budget
}

func (r reader) readTar(data []byte) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	stream := &io.LimitedReader{R: unzipped, N: maxTarStream}
	err = r.readTarEntries(tar.NewReader(stream))
	if err == nil {
		// The checksum is verified only at the end of the stream.
		_, err = io.Copy(io.Discard, stream)
	}
	if stream.N == 0 {
		return TooLarge("The archive unpacks to more than %d MiB.", MaxRepositorySize>>20)
	}
	return err
}

func (r reader) readTarEntries(entries *tar.Reader) error {
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			err = r.budget.Spend(0)
		case tar.TypeSymlink:
			err = r.addLink(header.Name, header.Linkname)
		case tar.TypeReg, tar.TypeDir:
			err = r.add(header.Name, header.FileInfo().Mode(), header.Size, entries)
		default:
			err = irregular(header.Name)
		}
		if err != nil {
			return err
		}
	}
}

func (r reader) readZip(data []byte) error {
	// The zip reader decodes the whole central directory before any entry can be counted, so count its signatures
	// first.
	if bytes.Count(data, []byte("PK\x01\x02")) > 4*MaxRepositoryFiles {
		return TooLarge("The archive has more than %d files and directories.", MaxRepositoryFiles)
	}
	entries, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for _, entry := range entries.File {
		content, err := entry.Open()
		if err != nil {
			return err
		}
		if err := r.add(entry.Name, entry.Mode(), entry.FileInfo().Size(), content); err != nil {
			return err
		}
		if err := content.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (r reader) add(name string, mode fs.FileMode, size int64, content io.Reader) error {
	if err := r.budget.Spend(size); err != nil {
		return err
	}
	name = strings.TrimPrefix(name, "./")
	if mode.IsDir() {
		name = strings.TrimSuffix(name, "/")
		if name == "" || name == "." {
			return nil
		}
		return CheckPath(name)
	}
	if err := CheckPath(name); err != nil {
		return err
	}
	if !mode.IsRegular() && mode.Type() != fs.ModeSymlink {
		return irregular(name)
	}
	if _, twice := r.files[name]; twice {
		return unsafe("The archive holds %q twice. Keep one of them.", name)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return err
	}
	r.files[name] = File{Data: data, Executable: mode.IsRegular() && mode&0o100 != 0, Link: !mode.IsRegular()}
	// A zip entry's size and checksum are verified only at its end.
	_, err := io.Copy(io.Discard, content)
	return err
}

func (r reader) addLink(name, target string) error {
	return r.add(name, fs.ModeSymlink, int64(len(target)), strings.NewReader(target))
}

func irregular(name string) error {
	return unsafe("%.200q is a hard link, a device or a pipe. Replace it with a regular file.", name)
}
