package hostapitest

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Git is the directory of a real repository, which is read again on every call.
type Git string

// Ref is a branch or a tag.
type Ref struct {
	// Name is the full name, such as refs/heads/main.
	Name string
	// Object is what the ref points to, and Type is its type.
	Object, Type string
	// Commit is the same as Object, except for an annotated tag, where it is the commit that the tag points to.
	Commit string
}

func (g Git) run(args ...string) ([]byte, bool) {
	cmd := exec.CommandContext(context.Background(), "git", args...)
	cmd.Dir = string(g)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.Output()
	return out, err == nil
}

// Refs returns the refs whose names start with a prefix, in order.
func (g Git) Refs(prefix string) []Ref {
	out, _ := g.run("show-ref", "--dereference") // It fails if there are none.
	var refs []Ref
	for line := range strings.Lines(string(out)) {
		object, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch name, peeled := strings.CutSuffix(name, "^{}"); {
		case !strings.HasPrefix(name, prefix):
		case peeled:
			refs[len(refs)-1].Type, refs[len(refs)-1].Commit = "tag", object
		default:
			refs = append(refs, Ref{Name: name, Object: object, Type: "commit", Commit: object})
		}
	}
	return refs
}

// Ref returns the ref with a full name.
func (g Git) Ref(name string) (Ref, bool) {
	if refs := g.Refs(name); len(refs) > 0 && refs[0].Name == name {
		return refs[0], true
	}
	return Ref{}, false
}

// Annotation returns the name of a tag object, and the id and type of what it points to.
func (g Git) Annotation(id string) (name, object, kind string, ok bool) {
	out, ok := g.run("cat-file", "tag", id)
	if words := strings.Fields(string(out)); ok {
		return words[5], words[1], words[3], true
	}
	return "", "", "", false
}

// HasCommit reports whether the repository has a commit.
func (g Git) HasCommit(id string) bool {
	_, ok := g.run("cat-file", "commit", id)
	return ok
}

// MergeBase returns the best common ancestor of two commits, which is "" if they have none. It fails if one is missing.
func (g Git) MergeBase(one, other string) (string, bool) {
	out, _ := g.run("merge-base", one, other)
	return strings.TrimSpace(string(out)), g.HasCommit(one) && g.HasCommit(other)
}

// File returns a file at a ref or commit.
func (g Git) File(revision, path string) ([]byte, bool) {
	return g.run("cat-file", "blob", revision+":"+path)
}

// Blob returns the content of a blob.
func (g Git) Blob(id string) ([]byte, bool) { return g.run("cat-file", "blob", id) }

// Entry is a file, a directory or a submodule in a tree.
type Entry struct {
	Path, Mode string
	// Type is blob, tree or commit.
	Type, Object string
	Size         int
}

// Tree returns the entries of a tree or a commit, with those of its directories if recursive is set.
func (g Git) Tree(id string, recursive bool) ([]Entry, bool) {
	args := []string{"ls-tree", "-z", "--long", "-t"}
	if recursive {
		args = append(args, "-r")
	}
	out, ok := g.run(append(args, id)...)
	var entries []Entry
	for line := range strings.FieldsFuncSeq(string(out), func(r rune) bool { return r == 0 }) {
		facts, path, _ := strings.Cut(line, "\t")
		words := strings.Fields(facts)
		size, _ := strconv.Atoi(words[3]) // Only a blob has one.
		entries = append(entries, Entry{Path: path, Mode: words[0], Type: words[1], Object: words[2], Size: size})
	}
	return entries, ok
}

// Commits returns the commits whose ids start with a prefix.
func (g Git) Commits(prefix string) []string {
	out, _ := g.run("rev-list", "--all") // Nothing is found then.
	return slices.DeleteFunc(strings.Fields(string(out)), func(id string) bool { return !strings.HasPrefix(id, prefix) })
}

// Tarball returns what "git archive" makes of a commit, with a prefix before each path. It obeys export-ignore and
// export-subst.
func (g Git) Tarball(prefix, commit string) ([]byte, bool) {
	return g.run("archive", "--format=tar.gz", "--prefix="+prefix, commit)
}

// Signature is the author or the committer of a commit.
type Signature struct{ Name, Email string }

// Commit is an entry of a log.
type Commit struct {
	ID                string
	Author, Committer Signature
}

// Log returns the commits that change a path, starting at a commit and going back. An empty path matches every commit.
func (g Git) Log(commit, path string) ([]Commit, bool) {
	out, ok := g.run("log", "--format=%H%x00%an%x00%ae%x00%cn%x00%ce", commit, "--", ":(literal)"+cmp.Or(path, "."))
	var commits []Commit
	for line := range strings.Lines(string(out)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\x00")
		commits = append(commits, Commit{ID: f[0], Author: Signature{f[1], f[2]}, Committer: Signature{f[3], f[4]}})
	}
	return commits, ok
}
