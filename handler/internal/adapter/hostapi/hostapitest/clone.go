package hostapitest

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// Serve adds a repository to a host. It returns the repository and a second address for it, which is the SSH address if
// the host has one.
type Serve func(name string, git *testenv.Repo) (repo source.Repository, otherAddress string)

// AddSubmodule prepares a repository's next commit to have a submodule at a commit, which need not exist.
func AddSubmodule(t testing.TB, git *testenv.Repo, dir, address, commit string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Join(git.Dir, dir), 0o750))
	git.Git("config", "--file=.gitmodules", "submodule."+dir+".path", dir)
	git.Git("config", "--file=.gitmodules", "submodule."+dir+".url", address)
	git.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+dir)
}

// CheckClone tests that [source.Clone] returns the same files from a host as "git clone --recurse-submodules" does.
func CheckClone(t *testing.T, host source.Host, serve Serve) {
	root, library, leaf := testenv.NewRepo(t), testenv.NewRepo(t), testenv.NewRepo(t)
	rootRepo, _ := serve("root", root)
	libraryRepo, _ := serve("library", library)
	leafRepo, otherLeafAddress := serve("leaf", leaf)

	olderLeaf := leaf.Commit(map[string]string{"leaf.tf": "older"})
	newerLeaf := leaf.Commit(map[string]string{"leaf.tf": "newer"})
	AddSubmodule(t, library, "deep/leaf", otherLeafAddress, olderLeaf)
	AddSubmodule(t, root, "vendor/my library", "../"+path.Base(libraryRepo.URL), commitUnexported(t, library))
	AddSubmodule(t, root, "leaf", leafRepo.URL, newerLeaf)
	AddSubmodule(t, root, "skipped", "../missing", olderLeaf)
	root.Git("config", "--file=.gitmodules", "submodule.skipped.update", "none")
	root.Git("config", "--file=.gitmodules", "submodule.stale.path", "main.tf")
	root.Git("config", "--file=.gitmodules", "submodule.stale.url", "../missing")
	commit := root.Commit(map[string]string{"main.tf": "root", "like-a-gitlink": olderLeaf})

	want := cloneWithGit(t, rootRepo.URL, map[string]*testenv.Repo{
		rootRepo.URL: root, libraryRepo.URL: library, leafRepo.URL: leaf, otherLeafAddress: leaf,
	})
	require.Equal(t, "older", string(want["vendor/my library/deep/leaf/leaf.tf"].Data))
	tree, err := source.Clone(t.Context(), host, Tenant, rootRepo, commit)
	require.NoError(t, err)
	assert.Equal(t, want, tree.Files)
	assert.Empty(t, tree.Unfetched)

	unknown := strings.Repeat("1", 40)
	AddSubmodule(t, root, "gone", "../missing", olderLeaf)
	AddSubmodule(t, root, "unpushed", leafRepo.URL, unknown)
	tree, err = source.Clone(t.Context(), host, Tenant, rootRepo, root.Commit(nil))
	require.NoError(t, err)
	assert.Equal(t, want.Names(), tree.Files.Names())
	assert.Len(t, tree.Unfetched, 2)
	assert.Contains(t, tree.Unfetched["gone"], `The submodule "gone" could not be fetched`)
	assert.Contains(t, tree.Unfetched["unpushed"], "Push it first")

	_, err = host.Gitlinks(t.Context(), Tenant, rootRepo, unknown)
	assert.Equal(t, source.UnknownRef(unknown), err)
}

// commitUnexported commits files that "git archive" leaves out or alters. The .gitattributes files that cause this are
// left out too.
func commitUnexported(t *testing.T, git *testenv.Repo) string {
	require.NoError(t, os.Symlink("version.txt", filepath.Join(git.Dir, "link")))
	require.NoError(t, os.WriteFile(filepath.Join(git.Dir, "run.sh"), []byte("exit\n"), 0o700)) //nolint:gosec // A script.
	return git.Commit(map[string]string{
		".gitattributes":       ".git* export-ignore\nlink export-ignore\n*.sh export-ignore\nversion.txt export-subst\n",
		"version.txt":          "$Format:%H$",
		"conf/.gitattributes":  "* export-ignore\n",
		"conf/production.yaml": "replicas: 3\n",
		"main.tf":              "library",
	})
}

// cloneWithGit returns the files that the real git checks out. Each address is redirected to its local repository.
func cloneWithGit(t *testing.T, address string, repositories map[string]*testenv.Repo) archive.Files {
	args, dir := []string{"-c", "protocol.file.allow=always"}, t.TempDir()
	for address, git := range repositories {
		args = append(args, "-c", "url."+git.Dir+".insteadOf="+address)
	}
	repositories[address].Git(append(args, "clone", "--recurse-submodules", address, dir)...)
	files, clone := archive.Files{}, os.DirFS(dir)
	require.NoError(t, fs.WalkDir(clone, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && name == ".git":
			return fs.SkipDir
		case err != nil || entry.IsDir() || entry.Name() == ".git":
			return err
		case entry.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(clone, name)
			files[name] = archive.File{Data: []byte(target), Link: true}
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		data, err := fs.ReadFile(clone, name)
		files[name] = archive.File{Data: data, Executable: info.Mode()&0o100 != 0}
		return err
	}))
	return files
}
