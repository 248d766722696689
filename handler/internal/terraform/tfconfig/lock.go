package tfconfig

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// LockFile is the name of the file that locks a module's providers.
const LockFile = ".terraform.lock.hcl"

// Lock is the version of one provider that a module was tested with.
type Lock struct {
	Source      string   `json:"source" example:"registry.opentofu.org/hashicorp/random"`
	Version     string   `json:"version"`
	Constraints string   `json:"constraints,omitempty" doc:"What the engine found in all nested modules when it locked."`
	Hashes      []string `json:"hashes"`
}

var (
	lockedVersion = regexp.MustCompile(`^[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)
	lockedHash    = regexp.MustCompile(`^[a-z0-9]+:[A-Za-z0-9+/=]+$`)
)

// LoadLocks reads the lock file in a directory, if there is one.
func LoadLocks(tree Tree, dir string) ([]Lock, error) {
	locks, found, err := ReadLocks(tree, dir)
	if err != nil {
		return nil, err
	}
	return locks, found.Err()
}

// ReadLocks is like [LoadLocks], but returns the file's faults for the caller to report.
func ReadLocks(tree Tree, dir string) ([]Lock, Faults, error) {
	name := path.Join(dir, LockFile)
	data, err := tree.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	locks, faults := ParseLocks(name, data)
	return locks, faults, nil
}

// ParseLocks returns the entries of a lock file, sorted by source. The name is used only in faults.
func ParseLocks(name string, data []byte) ([]Lock, Faults) {
	p := parser{sources: map[string][]byte{}}
	body := p.parse(name, data)
	if body == nil {
		return nil, p.Faults
	}
	content, _, diags := body.PartialContent(schema(nil, header("provider", "source")))
	p.report(name, diags)
	var locks []Lock
	seen := map[string]bool{}
	for _, b := range content.Blocks {
		lock := p.lock(b)
		if seen[lock.Source] {
			p.add(position(b.DefRange), "%q is locked twice. Remove one entry.", lock.Source)
		}
		seen[lock.Source] = true
		locks = append(locks, lock)
	}
	slices.SortFunc(locks, bySource)
	return locks, p.Faults
}

func (p *parser) lock(b *hcl.Block) Lock {
	at := position(b.DefRange)
	content, diags := b.Body.Content(schema([]string{"version", "constraints", "hashes"}))
	p.report(at, diags)
	lock := Lock{Source: strings.ToLower(b.Labels[0]), Hashes: []string{}}
	if attribute, has := content.Attributes["version"]; has {
		lock.Version = p.text(attribute.Expr)
	}
	if attribute, has := content.Attributes["constraints"]; has {
		lock.Constraints = p.constraint(attribute.Expr)
	}
	valid := sourcePattern.MatchString(lock.Source) && strings.Count(lock.Source, "/") == 2 &&
		lockedVersion.MatchString(lock.Version)
	if attribute, has := content.Attributes["hashes"]; has {
		items, diags := hcl.ExprList(attribute.Expr)
		p.report(at, diags)
		for _, item := range items {
			hash := p.text(item)
			valid = valid && lockedHash.MatchString(hash)
			lock.Hashes = append(lock.Hashes, hash)
		}
	}
	if !valid {
		p.add(at, "This entry needs a full source, an exact version and well-formed hashes. "+
			"Delete the file and let the engine's `providers lock` write it again.")
	}
	return lock
}
