package git

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

// checkout returns the files of a commit. Submodules are left out.
func checkout(ctx context.Context, objects storer.EncodedObjectStorer, commit string) (archive.Files, error) {
	files := archive.Files{}
	w := treeWalk{objects: objects, budget: archive.RepositoryBudget().Within(ctx)}
	w.contents = map[plumbing.Hash][]byte{}
	w.visit = func(name string, entry object.TreeEntry) (err error) {
		if entry.Mode != filemode.Submodule {
			files[name], err = w.file(entry)
		}
		return err
	}
	if err := w.commit(ctx, commit); err != nil {
		return nil, err
	}
	return files, nil
}

// gitlinks returns the commit of each submodule by its path. It reads no file contents.
func gitlinks(ctx context.Context, objects storer.EncodedObjectStorer, commit string) (map[string]string, error) {
	commits := map[string]string{}
	w := treeWalk{objects: objects, budget: archive.RepositoryBudget()}
	w.visit = func(name string, entry object.TreeEntry) error {
		if entry.Mode == filemode.Submodule {
			commits[name] = entry.Hash.String()
		}
		return nil
	}
	if err := w.commit(ctx, commit); err != nil {
		return nil, err
	}
	return commits, nil
}

type treeWalk struct {
	objects storer.EncodedObjectStorer
	budget  *archive.Budget
	// contents holds the blobs that have been read.
	contents map[plumbing.Hash][]byte
	// visit is called for every entry but a directory.
	visit func(name string, entry object.TreeEntry) error
}

func (w treeWalk) commit(ctx context.Context, id string) error {
	commit, err := object.GetCommit(w.objects, plumbing.NewHash(id))
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return source.UnknownRef(id)
	}
	if err != nil {
		return err
	}
	return w.tree(ctx, "", commit.TreeHash)
}

func (w treeWalk) tree(ctx context.Context, dir string, hash plumbing.Hash) error {
	tree, err := object.GetTree(w.objects, hash)
	if err != nil {
		return err
	}
	for _, entry := range tree.Entries {
		// path.Join is not used here, because it would hide an entry named "..".
		name := strings.TrimPrefix(dir+"/", "/") + entry.Name
		// Directories count against the budget too. Trees can share subtrees, so a few objects can expand to billions
		// of paths.
		if err := errors.Join(ctx.Err(), archive.CheckPath(name), w.budget.Spend(0)); err != nil {
			return err
		}
		if entry.Mode == filemode.Dir {
			err = w.tree(ctx, name, entry.Hash)
		} else {
			err = w.visit(name, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w treeWalk) file(entry object.TreeEntry) (archive.File, error) {
	data, err := w.content(entry.Hash)
	file := archive.File{Data: data, Executable: entry.Mode == filemode.Executable, Link: entry.Mode == filemode.Symlink}
	return file, err
}

func (w treeWalk) content(hash plumbing.Hash) ([]byte, error) {
	if data, read := w.contents[hash]; read {
		return data, w.budget.Grow(int64(len(data)))
	}
	blob, err := object.GetBlob(w.objects, hash)
	if err != nil {
		return nil, err
	}
	if err := w.budget.Grow(blob.Size); err != nil {
		return nil, err
	}
	content, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	w.contents[hash] = make([]byte, blob.Size)
	_, err = io.ReadFull(content, w.contents[hash])
	if fetched, ok := w.objects.(*memory.Storage); ok {
		// Free the fetched copy, or the commit's files would be in memory twice.
		delete(fetched.Objects, hash)
		delete(fetched.Blobs, hash)
	}
	return w.contents[hash], errors.Join(err, content.Close())
}
