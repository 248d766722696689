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
	// Unfetched holds, by its path, why each submodule that is missing from Files cannot be read, and the fix. Code that
	// needs such a path must not run. A submodule with "update = none" is in neither: git leaves it empty too.
	Unfetched map[string]string
	// Private holds the submodules' repositories that were read with the Connection, by [Canonical].
	Private map[string]bool
	// Submodules lists the paths of those that are in Files.
	Submodules []string
}

// Clone returns the files of a commit with its submodules in place. A submodule that is a [Repository.Sibling] is read
// with the same Connection, and any other as a public repository. One that its host refuses for good is listed in
// [Tree.Unfetched]; a failure that may pass is an error.
func Clone(ctx context.Context, host Host, tenant string, repo Repository, commit string) (Tree, error) {
	ctx, cancel := context.WithTimeout(ctx, DownloadTimeout)
	defer cancel()
	c := &cloner{
		host: host, tenant: tenant, budget: archive.RepositoryBudget(),
		tree: Tree{Files: archive.Files{}, Unfetched: map[string]string{}, Private: map[string]bool{}},
	}
	ctx = archive.AddingTo(ctx, c.budget)
	root, err := c.read(ctx, "", repo, commit)
	if err != nil {
		return Tree{}, err
	}
	if err := c.place(ctx, root, repo, 0); err != nil {
		return Tree{}, err
	}
	return c.tree, memory.Reserve(ctx, c.tree.Need())
}

// Need returns the memory that it takes, beside the files, to parse the code among them and to pack them.
func (t Tree) Need() int64 {
	var size, tokens, largest int64
	for name, file := range t.Files {
		size += int64(len(file.Data))
		if ext := path.Ext(strings.TrimSuffix(name, ".json")); ext == ".tf" || ext == ".tofu" || ext == ".tfvars" {
			own := memory.Tokens(file.Data)
			tokens, largest = tokens+own, max(largest, own)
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

// part is what one repository adds to a tree, at dir.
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

// place adds a part of repo, and then its submodules, to the tree.
func (c *cloner) place(ctx context.Context, p part, repo Repository, depth int) error {
	for name, file := range p.files {
		if err := c.budget.Spend(int64(len(file.Data))); err != nil {
			return err
		}
		c.tree.Files[path.Join(p.dir, name)] = file
	}
	wanted := slices.DeleteFunc(slices.Sorted(maps.Keys(p.gitlinks)), func(name string) bool {
		return p.declared[name].skipped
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
		dir := path.Join(p.dir, name)
		inner, from, err := c.readSubmodule(ctx, dir, repo, p.declared[name].address, p.gitlinks[name])
		if isLasting(err) {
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
	p, err := c.read(ctx, dir, repo, commit)
	if repo.Connection != "" && err == nil {
		c.tree.Private[Canonical(repo.URL)] = true
	}
	if repo.Connection == "" || !isLasting(err) || problem.Is(err, problem.TooLarge) {
		return p, repo, err
	}
	// A Connection often covers only a part of its host, and the rest may be public.
	p, publicErr := c.read(ctx, dir, Repository{URL: repo.URL}, commit)
	if isLasting(publicErr) {
		return part{}, repo, err // Giving the Connection access is the likelier fix.
	}
	return p, repo, publicErr
}

// isLasting reports whether err is a refusal that trying again would not change.
func isLasting(err error) bool {
	p, ok := problem.As(err)
	return ok && p.Kind < problem.Internal && p.Kind != problem.Busy
}
