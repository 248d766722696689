package discover

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/plangate/plangate/handler/internal/cli/tenantfile"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// caches are the directories that tools fill, and that hold none of the repository's own code.
var caches = []string{".git", ".terraform", ".terragrunt-cache", ".external_modules", "node_modules"}

// readClone returns the files and links in a directory. Of a file that is too large to be configuration, only enough is
// read for its reader to refuse it.
func readClone(dir string) (archive.Files, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory. Give the top directory of a clone", dir)
	}
	files, disk := archive.Files{}, os.DirFS(dir)
	var wanted []string
	err := fs.WalkDir(disk, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains(caches, entry.Name()):
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case entry.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(disk, name)
			files[name] = archive.File{Link: true, Data: []byte(filepath.ToSlash(target))}
			wanted = append(wanted, name)
			return err
		case entry.Type().IsRegular():
			files[name] = archive.File{}
			if readable.MatchString(name) {
				wanted = append(wanted, name)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return files, fill(files, disk, wanted)
}

// readable matches the files whose content can matter. A link can lead to any other.
var readable = regexp.MustCompile(
	`(\.(tf|tofu|tfvars)(\.json)?|\.(tfbackend|backend|hcl|conf|config|cfg)|-version|^atlantis\.yaml)$`)

// fill reads the files that the names lead to.
func fill(files archive.Files, disk fs.FS, names []string) error {
	tree, err := archive.NewTree(files)
	if err != nil {
		return err
	}
	for _, name := range names {
		// A bad link is reported by whatever needs it.
		target, _ := tree.Real(name)
		if _, isFile := files[target]; !isFile {
			continue
		}
		data, err := readStart(disk, target)
		if err != nil {
			return err
		}
		files[target] = archive.File{Data: data}
	}
	return nil
}

func readStart(disk fs.FS, name string) ([]byte, error) {
	file, err := disk.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, tfconfig.MaxFileSize+1))
}

// parent returns the directory of a path in the clone, whose top is "".
func parent(name string) string {
	dir, _ := path.Split(name)
	return strings.TrimSuffix(dir, "/")
}

// origin returns the clone URL and the branch that git has recorded. Either is empty if there is none.
func origin(dir string) (url, branch string, err error) {
	open := &gogit.PlainOpenOptions{EnableDotGitCommonDir: true}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		open.DetectDotGit = true
	}
	repository, errOpen := gogit.PlainOpenWithOptions(dir, open)
	if repository == nil || errOpen != nil {
		return "", "", nil //nolint:nilerr // The flags can say all that git would.
	}
	if open.DetectDotGit {
		return "", "", fmt.Errorf("%s is inside a clone. Give the clone's top directory, where all paths start", dir)
	}
	if remote, err := repository.Remote("origin"); err == nil && len(remote.Config().URLs) > 0 {
		url = httpsURL(remote.Config().URLs[0])
	}
	for _, name := range []plumbing.ReferenceName{plumbing.NewRemoteHEADReferenceName("origin"), plumbing.HEAD} {
		if head, err := repository.Reference(name, false); err == nil && head.Type() == plumbing.SymbolicReference {
			target := strings.TrimPrefix(head.Target().String(), "refs/remotes/origin/")
			return url, strings.TrimPrefix(target, "refs/heads/"), nil
		}
	}
	return url, "", nil
}

// httpsURL returns a remote's HTTPS address without credentials, or "" if that cannot be worked out.
func httpsURL(remote string) string {
	switch url := tenantfile.CloneURL(remote); {
	case strings.HasPrefix(url, "https://github.com/"):
		return strings.TrimSuffix(url, ".git")
	case strings.HasPrefix(url, "https://dev.azure.com/"), strings.HasPrefix(remote, "https://"):
		return url
	}
	return ""
}
