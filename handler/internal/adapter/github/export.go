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
	// maxRestored limits how many files are fetched one by one. Each fetch uses one of the credential's 5,000 calls an
	// hour.
	maxRestored        = 500
	restoreConcurrency = 4
)

// restore repairs the files of a tarball. GitHub makes tarballs with "git archive", which leaves out files marked
// export-ignore and alters files marked export-subst. restore always lists the commit's tree, because a .gitattributes
// file can mark itself export-ignore and so leave no trace in the tarball.
func (r repository) restore(ctx context.Context, commit string, files archive.Files) error {
	entries, err := r.list(ctx, commit)
	if err != nil {
		return err
	}
	names := missingOrAltered(entries, files)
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
	group.SetLimit(restoreConcurrency)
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
		// A file with no $Format: placeholder keeps its tarball content. Its difference from the blob is then one that
		// a real checkout has too, such as from the ident attribute or Git LFS.
		if _, exported := files[name]; !exported || bytes.Contains(blobs[i], []byte("$Format:")) {
			mode := entries[name].GetMode()
			files[name] = archive.File{Data: blobs[i], Executable: mode == "100755", Link: mode == "120000"}
		}
	}
	return nil
}

// missingOrAltered returns the files of a commit that the tarball lacks, or that export-subst may have altered.
func missingOrAltered(entries map[string]*gh.TreeEntry, files archive.Files) []string {
	var names []string
	substitutes := maySubstitute(entries, files)
	for name, entry := range entries {
		file, exported := files[name]
		if entry.GetType() != "blob" {
			continue
		}
		if !exported || substitutes && !matchesBlob(file.Data, entry.GetSHA()) {
			names = append(names, name)
		}
	}
	return names
}

// maySubstitute reports whether any .gitattributes file uses export-subst, or might use it because the file is missing
// from the tarball.
func maySubstitute(entries map[string]*gh.TreeEntry, files archive.Files) bool {
	for name := range entries {
		file, exported := files[name]
		if path.Base(name) == ".gitattributes" && (!exported || bytes.Contains(file.Data, []byte("export-subst"))) {
			return true
		}
	}
	return false
}

// matchesBlob reports whether data is the content of the blob with an id, either exactly or with the line endings that
// eol=crlf gives it.
func matchesBlob(data []byte, id string) bool {
	return plumbing.ComputeHash(plumbing.BlobObject, data).String() == id ||
		plumbing.ComputeHash(plumbing.BlobObject, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))).String() == id
}
