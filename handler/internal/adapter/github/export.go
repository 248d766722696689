package github

import (
	"bytes"
	"context"
	"path"

	"github.com/go-git/go-git/v5/plumbing"
	gh "github.com/google/go-github/v66/github"
	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
)

const (
	// maxRestored bounds the files that are fetched one by one. Each takes one of a credential's 5,000 calls an hour.
	maxRestored   = 500
	restoreAtOnce = 4
)

// restore undoes export-ignore and export-subst in the files of a tarball, which GitHub makes with "git archive". It
// always lists the commit, because a .gitattributes can ignore itself and so leave no trace in the tarball.
func (r repository) restore(ctx context.Context, commit string, files archive.Files) error {
	entries, err := r.list(ctx, commit)
	if err != nil {
		return err
	}
	names := unfaithful(entries, files)
	if len(names) > maxRestored {
		return problem.New(problem.TooLarge, "too_many_unexported_files",
			"GitHub's archive of %s leaves out or alters %d files, and Plangate fetches at most %d one by one. Narrow "+
				"export-ignore and export-subst in .gitattributes, or read the repository with a Connection of kind git.",
			r, len(names), maxRestored)
	}
	for _, name := range names {
		if err := memory.Reserve(ctx, 2*int64(entries[name].GetSize())); err != nil {
			return err
		}
	}
	blobs := make([][]byte, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(restoreAtOnce)
	for i, name := range names {
		group.Go(func() (err error) {
			blobs[i], _, err = r.api().Git.GetBlobRaw(ctx, r.owner, r.name, entries[name].GetSHA())
			return r.Explain(err, "download "+name+" of "+r.String(), needsContents)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, name := range names {
		// Without a placeholder the difference is one that a checkout makes too, such as ident or Git LFS.
		if _, exported := files[name]; !exported || bytes.Contains(blobs[i], []byte("$Format:")) {
			mode := entries[name].GetMode()
			files[name] = archive.File{Data: blobs[i], Executable: mode == "100755", Link: mode == "120000"}
		}
	}
	return nil
}

// unfaithful returns the files of a commit that a tarball lacks, or that export-subst may have altered.
func unfaithful(entries map[string]*gh.TreeEntry, files archive.Files) []string {
	var names []string
	substitutes := maySubstitute(entries, files)
	for name, entry := range entries {
		file, exported := files[name]
		if entry.GetType() == "blob" && (!exported || substitutes && !isBlob(file.Data, entry.GetSHA())) {
			names = append(names, name)
		}
	}
	return names
}

// maySubstitute reports whether a .gitattributes has export-subst, or is hidden and so could have.
func maySubstitute(entries map[string]*gh.TreeEntry, files archive.Files) bool {
	for name := range entries {
		file, exported := files[name]
		if path.Base(name) == ".gitattributes" && (!exported || bytes.Contains(file.Data, []byte("export-subst"))) {
			return true
		}
	}
	return false
}

// isBlob reports whether data is a blob's content, as it is or with the line endings of eol=crlf.
func isBlob(data []byte, id string) bool {
	return plumbing.ComputeHash(plumbing.BlobObject, data).String() == id ||
		plumbing.ComputeHash(plumbing.BlobObject, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))).String() == id
}
