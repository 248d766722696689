package source

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// The limits on the submodules of one commit, nested ones included.
const (
	MaxSubmodules     = 100
	MaxSubmoduleDepth = 8
)

// Tree is a commit as "git clone --recurse-submodules" gives it.
type Tree struct {
	Files archive.Files
	// Unfetched maps the path of each submodule that could not be read to the reason and the fix. Code that needs such
	// a path must not run. A submodule with "update = none" is in neither Files nor Unfetched, because git also leaves
	// it empty.
	Unfetched map[string]string
	// Private holds the submodule repositories that were read with the connection, in their [Canonical] form.
	Private map[string]bool
	// Submodules lists the paths of the submodules that are in Files.
	Submodules []string
}

// Clone returns the files of a commit, with its submodules in place. A submodule that is a [Repository.Sibling] is read
// with the same connection, and any other is read as a public repository. If the host refuses to serve a submodule, the
// submodule is listed in [Tree.Unfetched]. A temporary failure is returned as an error.
func Clone(ctx context.Context, host Host, tenant string, repo Repository, commit string) (Tree, error) {
	ctx, cancel := context.WithTimeout(ctx, DownloadTimeout)
	defer cancel()
	c := &cloner{
		host: host, tenant: tenant, budget: archive.RepositoryBudget(),
		tree: Tree{Files: archive.Files{}, Unfetched: map[string]string{}, Private: map[string]bool{}},
	}
	ctx = archive.WithParentBudget(ctx, c.budget)
	root, err := c.read(ctx, "", repo, commit)
	if err != nil {
		return Tree{}, err
	}
	if err := c.place(ctx, root, repo, 0); err != nil {
		return Tree{}, err
	}
	return c.tree, memory.Reserve(ctx, c.tree.MemoryNeeded())
}

// MemoryNeeded estimates the memory for parsing the Terraform code in the tree and packing it into an archive. The
// files themselves are not counted.
func (t Tree) MemoryNeeded() int64 {
	var size, tokens, largest int64
	for name, file := range t.Files {
		size += int64(len(file.Data))
		if ext := path.Ext(strings.TrimSuffix(name, ".json")); ext == ".tf" || ext == ".tofu" || ext == ".tfvars" {
			fileTokens := memory.Tokens(file.Data)
			tokens += fileTokens
			largest = max(largest, fileTokens)
		}
	}
	return min(size, archive.MaxDownloadSize) + memory.ForCode(tokens, largest)
}

type cloner struct {
	host       Host
	tenant     string
	budget     *archive.Budget
	submodules int
	tree       Tree
}

// part is the files that one repository adds to a tree, in the directory dir.
type part struct {
	dir      string
	files    archive.Files
	declared map[string]submodule
	gitlinks map[string]string
}

func (c *cloner) read(ctx context.Context, dir string, repo Repository, commit string) (part, error) {
	files, err := c.host.Archive(ctx, c.tenant, repo, commit)
	file, hasSubmodules := files[gitmodules]
	if err != nil || !hasSubmodules {
		return part{dir: dir, files: files}, err
	}
	declared, err := parseGitmodules(path.Join(dir, gitmodules), file.Data)
	if err != nil {
		return part{}, err
	}
	gitlinks, err := c.host.Gitlinks(ctx, c.tenant, repo, commit)
	return part{dir, files, declared, gitlinks}, err
}

// place adds the files of one repository to the tree, followed by those of its submodules.
func (c *cloner) place(ctx context.Context, current part, repo Repository, depth int) error {
	for name, file := range current.files {
		if err := c.budget.Spend(int64(len(file.Data))); err != nil {
			return err
		}
		c.tree.Files[path.Join(current.dir, name)] = file
	}
	wanted := slices.DeleteFunc(slices.Sorted(maps.Keys(current.gitlinks)), func(name string) bool {
		return current.declared[name].skipped
	})
	c.submodules += len(wanted)
	if c.submodules > MaxSubmodules || depth == MaxSubmoduleDepth && len(wanted) > 0 {
		return problem.New(problem.TooLarge, "too_many_submodules",
			`The repository has more than %d submodules, or more than %d levels of them. Set "update = none" in %s for `+
				"those that the code does not need.", MaxSubmodules, MaxSubmoduleDepth, gitmodules)
	}
	for _, name := range wanted {
		if err := archive.CheckPath(name); err != nil {
			return err
		}
		dir := path.Join(current.dir, name)
		inner, from, err := c.readSubmodule(ctx, dir, repo, current.declared[name].address, current.gitlinks[name])
		if problem.IsRefusal(err) {
			c.tree.Unfetched[dir] = fmt.Sprintf("The submodule %q could not be fetched: %v", dir, err)
			continue
		}
		if err != nil {
			return err
		}
		c.tree.Submodules = append(c.tree.Submodules, dir)
		if err := c.place(ctx, inner, from, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *cloner) readSubmodule(
	ctx context.Context, dir string, parent Repository, address, commit string,
) (part, Repository, error) {
	repo, err := parent.locate(address)
	if err != nil {
		return part{}, repo, err
	}
	submodule, err := c.read(ctx, dir, repo, commit)
	if repo.Connection != "" && err == nil {
		c.tree.Private[Canonical(repo.URL)] = true
	}
	if repo.Connection == "" || !problem.IsRefusal(err) || problem.Is(err, problem.TooLarge) {
		return submodule, repo, err
	}
	// A connection often covers only part of its host, so try again without it in case the submodule is public.
	submodule, publicErr := c.read(ctx, dir, Repository{URL: repo.URL}, commit)
	if problem.IsRefusal(publicErr) {
		return part{}, repo, err // Report the first error, because giving the connection access is the likelier fix.
	}
	return submodule, repo, publicErr
}
