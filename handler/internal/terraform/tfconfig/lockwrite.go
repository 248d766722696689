package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// FormatLocks returns the text of a lock file. For an entry without hashes, an engine keeps the version and adds the
// hashes.
func FormatLocks(locks []Lock) []byte {
	file := hclwrite.NewEmptyFile()
	for i, lock := range slices.SortedFunc(slices.Values(locks), bySource) {
		if i > 0 {
			file.Body().AppendNewline()
		}
		entry := file.Body().AppendNewBlock("provider", []string{lock.Source}).Body()
		entry.SetAttributeValue("version", cty.StringVal(lock.Version))
		if lock.Constraints != "" {
			entry.SetAttributeValue("constraints", cty.StringVal(lock.Constraints))
		}
		var hashes []cty.Value
		for _, hash := range sortedSet(lock.Hashes) {
			hashes = append(hashes, cty.StringVal(hash))
		}
		if len(hashes) > 0 {
			entry.SetAttributeValue("hashes", cty.ListVal(hashes))
		}
	}
	return file.Bytes()
}

// ForEngine returns the locks in a form that an engine can use, sorted by source. An entry for the other engine's
// registry becomes an entry for this engine's registry, unless one exists already. The converted entry loses its
// hashes, because each registry has its own builds. An entry is left alone if named reports that the code spells out
// its source with that host.
func ForEngine(locks []Lock, engine protocol.Engine, named func(source string) bool) []Lock {
	locked := make(map[string]bool, len(locks))
	for _, lock := range locks {
		locked[lock.Source] = true
	}
	var usable []Lock
	for _, lock := range locks {
		own := engine.Registry() + "/" + ShortSource(lock.Source)
		switch {
		case !isOtherRegistry(engine, lock.Source) || named(lock.Source):
			usable = append(usable, lock)
		case !locked[own]:
			usable = append(usable, Lock{Source: own, Version: lock.Version, Constraints: lock.Constraints, Hashes: []string{}})
		}
	}
	slices.SortFunc(usable, bySource)
	return usable
}

func isOtherRegistry(engine protocol.Engine, source string) bool {
	other := protocol.Engine{Name: protocol.Terraform}
	if engine.Name == protocol.Terraform {
		other.Name = protocol.OpenTofu
	}
	return strings.HasPrefix(source, other.Registry()+"/")
}

func bySource(a, b Lock) int { return strings.Compare(a.Source, b.Source) }
