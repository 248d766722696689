package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// entry is a file, or a link if its content starts with "-> ".
type entry struct{ name, content string }

func tarOf(t testing.TB, entries ...entry) []byte {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w := tar.NewWriter(zipped)
	for _, e := range entries {
		if target, isLink := strings.CutPrefix(e.content, "-> "); isLink {
			require.NoError(t, w.WriteHeader(&tar.Header{Name: e.name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		require.NoError(t, w.WriteHeader(&tar.Header{Name: e.name, Size: int64(len(e.content))}))
		_, err := w.Write([]byte(e.content))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	require.NoError(t, zipped.Close())
	return out.Bytes()
}

func zipOf(t testing.TB, entries ...entry) []byte {
	t.Helper()
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name}
		content, isLink := strings.CutPrefix(e.content, "-> ")
		if isLink {
			header.SetMode(fs.ModeSymlink)
		}
		file, err := w.CreateHeader(header)
		require.NoError(t, err)
		_, err = file.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

func headerOnly(t testing.TB, header tar.Header) []byte {
	t.Helper()
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	require.NoError(t, tar.NewWriter(zipped).WriteHeader(&header))
	require.NoError(t, zipped.Close())
	return out.Bytes()
}

func TestWhatGitArchivesPacksToOneDigestInEveryFormat(t *testing.T) {
	repo := testenv.NewRepo(t)
	require.NoError(t, os.WriteFile(filepath.Join(repo.Dir, "run.sh"), []byte("true"), 0o755))
	require.NoError(t, os.Symlink("größe/main.tf", filepath.Join(repo.Dir, "link.tf")))
	long := strings.Repeat("long/", 40) + "name.tf"
	repo.Commit(map[string]string{"größe/main.tf": "a", long: "b"})
	want, err := archive.Pack(archive.Files{
		"run.sh": {Data: []byte("true"), Executable: true}, "link.tf": {Data: []byte("a")},
		"größe/main.tf": {Data: []byte("a")}, long: {Data: []byte("b")},
	})
	require.NoError(t, err)

	for _, format := range []string{"tar.gz", "zip"} {
		for prefix, read := range map[string]func([]byte) (archive.Files, error){
			"": archive.Read, "./": archive.Read,
			"owner-repo-1234567/": func(data []byte) (archive.Files, error) { return archive.ReadWrapped(t.Context(), data) },
		} {
			name := filepath.Join(t.TempDir(), "out")
			repo.Git("archive", "--format="+format, "--prefix="+prefix, "--output="+name, "HEAD")
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			files, err := read(data)
			require.NoError(t, err)
			packed, err := archive.Pack(files)
			require.NoError(t, err)
			assert.Equal(t, archive.Digest(want), archive.Digest(packed), "%s in %q", format, prefix)
		}
	}
}

// repack reads an archive and packs its files as a narrow archive.
func repack(data []byte) error {
	files, err := archive.Read(data)
	if err == nil {
		_, err = archive.Pack(files)
	}
	return err
}

func link(target string) archive.File { return archive.File{Data: []byte(target), Link: true} }

func TestASnapshotAndADirectoryKeepOnlyTheLinksThatStayInside(t *testing.T) {
	kept := archive.Files{
		"common/run.sh": {Data: []byte("true"), Executable: true}, "empty": {Data: []byte{}},
		"m/common": link("../common"), "m/up": link(".."), "m/run": link("up/common/run.sh"),
	}
	all := archive.Files{
		"absolute": link("/x"), "outside": link("m/up/.."), "dangling": link("x"), "loop": link("loop"), "blank": link(""),
		".git/config": {}, "m/.terraform/a": {}, "to-git": link(".git/config"),
	}
	maps.Copy(all, kept)
	data, err := archive.Snapshot(all)
	require.NoError(t, err)
	same, err := archive.Snapshot(kept)
	require.NoError(t, err)
	assert.Equal(t, same, data)
	read, err := archive.Read(data)
	require.NoError(t, err)
	assert.Equal(t, kept, read)

	dir := filepath.Join(t.TempDir(), "new")
	require.NoError(t, all.Write(dir))
	assert.NoDirExists(t, filepath.Join(dir, ".git"))
	require.NoError(t, os.CopyFS(filepath.Join(dir, ".git"), os.DirFS(filepath.Join(dir, "common"))))
	read, err = archive.ReadDir(dir)
	require.NoError(t, err)
	assert.Equal(t, kept, read)
	assert.ErrorIs(t, all.Write(dir), fs.ErrExist)
}

func TestNothingIsWrittenOfFilesWithAnUnsafePath(t *testing.T) {
	for _, files := range []archive.Files{{"../x": {}, "a": {}}, {"a": link("."), "a/x": {}}} {
		dir := filepath.Join(t.TempDir(), "out")
		assert.Equal(t, "unsafe_archive", problem.Code(files.Write(dir)))
		assert.NoDirExists(t, dir)
	}
}

func TestAFurtherCopySharesAllButItsOwnFiles(t *testing.T) {
	files, first, second := archive.Files{"d/own": {}, "d/shared": {}, "link": link("d/own")}, t.TempDir(), t.TempDir()
	require.NoError(t, files.Write(first))
	require.NoError(t, files.WriteLinked(second, first, func(name string) bool { return name == "d/own" }))
	for name := range files {
		a, err := os.Stat(filepath.Join(first, name))
		require.NoError(t, err)
		b, err := os.Stat(filepath.Join(second, name))
		require.NoError(t, err)
		assert.Equal(t, name == "d/shared", os.SameFile(a, b), name)
	}
}

func TestAnArchiveThatEscapesIsRefused(t *testing.T) {
	for name, entries := range map[string][]entry{
		"parent":              {{"../x", ""}},
		"parent inside":       {{"a/../../x", ""}},
		"absolute":            {{"/x", ""}},
		"backslash":           {{`..\x`, ""}},
		"drive":               {{"C:/x", ""}},
		"twice":               {{"a", "1"}, {"a", "2"}},
		"file and directory":  {{"a", ""}, {"a/b", ""}},
		"absolute link":       {{"a", "-> /x"}},
		"link upwards":        {{"d/a", "-> ../../x"}},
		"write through link":  {{"a", "-> .."}, {"a/x", ""}},
		"upwards by two":      {{"d/up", "-> .."}, {"a", "-> d/up/.."}},
		"loop":                {{"a", "-> b"}, {"b", "-> a"}},
		"link to its own top": {{"d/a", "-> .."}},
		"dangling link":       {{"a", "-> b"}},
	} {
		entries = append(entries, entry{"0-harmless", ""})
		for _, data := range [][]byte{tarOf(t, entries...), zipOf(t, entries...)} {
			assert.Equal(t, "unsafe_archive", problem.Code(repack(data)), name)
		}
	}
	for _, kind := range []byte{tar.TypeLink, tar.TypeFifo, tar.TypeChar} {
		_, err := archive.Read(headerOnly(t, tar.Header{Name: "a", Typeflag: kind, Linkname: "b"}))
		assert.Equal(t, "unsafe_archive", problem.Code(err))
	}
}

func TestAnArchivePastALimitIsRefused(t *testing.T) {
	many := make([]entry, archive.MaxFiles+1)
	for i := range many {
		many[i].name = fmt.Sprint(i)
	}
	copies := []entry{{"a", strings.Repeat("a", 1<<20)}}
	for i := range archive.MaxSize >> 20 {
		copies = append(copies, entry{fmt.Sprint(i), "-> a"})
	}
	// Each directory holds the one before it twice.
	doubling := []entry{{"d0/f", ""}}
	for i := range 30 {
		target := fmt.Sprint("-> ../d", i)
		doubling = append(doubling, entry{fmt.Sprintf("d%d/a", i+1), target}, entry{fmt.Sprintf("d%d/b", i+1), target})
	}
	for name, data := range map[string][]byte{
		"download":       make([]byte, archive.MaxDownloadSize+1),
		"declared size":  headerOnly(t, tar.Header{Name: "a", Size: 1 << 40}),
		"module count":   tarOf(t, many...),
		"module size":    zipOf(t, copies...),
		"doubling links": tarOf(t, doubling...),
	} {
		assert.Equal(t, "archive_too_large", problem.Code(repack(data)), name)
	}
	tooMany := archive.Files{}
	for i := range archive.MaxRepositoryFiles + 1 {
		tooMany[fmt.Sprint(i)] = archive.File{}
	}
	_, err := archive.Snapshot(tooMany)
	assert.ErrorContains(t, err, "more than 200000 files")
}

func TestADamagedArchiveIsRefused(t *testing.T) {
	whole := tarOf(t, entry{"a", "content"})
	altered := bytes.Replace(zipOf(t, entry{"a", "content"}), []byte("content"), []byte("CONTENT"), 1)
	for _, data := range [][]byte{nil, []byte("<html>"), whole[:len(whole)-1], altered} {
		_, err := archive.Read(data)
		assert.Equal(t, "unreadable_archive", problem.Code(err))
	}
	_, err := archive.ReadWrapped(t.Context(), tarOf(t, entry{"a/x", ""}, entry{"b/x", ""}))
	assert.Equal(t, "unreadable_archive", problem.Code(err))
}

func FuzzWhatIsReadPacksToItselfOrIsRefused(f *testing.F) {
	for _, entries := range [][]entry{{{"a/b", "x"}, {"c", "-> a"}}, {{"../a", ""}}, {{"a", "-> b/../a"}, {"b/c", ""}}} {
		f.Add(tarOf(f, entries...))
		f.Add(zipOf(f, entries...))
		unzipped, err := gzip.NewReader(bytes.NewReader(tarOf(f, entries...)))
		require.NoError(f, err)
		var plain bytes.Buffer
		_, err = plain.ReadFrom(unzipped)
		require.NoError(f, err)
		f.Add(plain.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// The input is also gzipped here, because a mutated gzip stream almost never passes its checksum.
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, _ = w.Write(data)
		require.NoError(t, w.Close())
		checkRepacking(t, data)
		checkRepacking(t, zipped.Bytes())
	})
}

func checkRepacking(t *testing.T, data []byte) {
	t.Helper()
	files, err := archive.Read(data)
	var packed []byte
	if err == nil {
		packed, err = archive.Pack(files)
	}
	if err != nil {
		require.NotEmpty(t, problem.Code(err), err)
		return
	}
	files, err = archive.Read(packed)
	require.NoError(t, err)
	for name, file := range files {
		require.True(t, filepath.IsLocal(name) && !file.Link, name)
	}
	again, err := archive.Pack(files)
	require.NoError(t, err)
	require.Equal(t, packed, again)
}
