// Package evaluator compiles bundles of Rego and evaluates a plan with them. A policy has no access to the network or
// to the host.
//
// The package runs the rules that conftest runs with --all-namespaces, and reports the same messages. It also reports
// results that conftest would silently ignore, and rules that cannot decide because a value is unknown.
//
// [Compile] turns a [Bundle] into a [Program], and a [Guardrail] is a program with its settings. [Report] evaluates
// guardrails and returns the whole report on a plan.
package evaluator

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
)

// The limits of one bundle.
const (
	MaxFiles = 2000
	MaxBytes = 16 << 20
)

// Bundle holds the text of Rego files and of JSON and YAML data files, by relative slash-separated path.
// A data file's content appears under data, at the path of its directory.
type Bundle map[string]string

// Digest returns the SHA-256 of the bundle's paths and content, in hexadecimal.
func (b Bundle) Digest() string {
	sum := sha256.New()
	for _, name := range b.paths() {
		sum.Write(fmt.Appendf(nil, "%d:%s%d:%s", len(name), name, len(b[name]), b[name]))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func (b Bundle) paths() []string { return slices.Sorted(maps.Keys(b)) }

func (b Bundle) validate() error {
	size := 0
	for _, text := range b {
		size += len(text)
	}
	if err := checkLimits(len(b), int64(size)); err != nil {
		return err
	}
	for _, name := range b.paths() {
		if !fs.ValidPath(name) || strings.Contains(name, `\`) {
			return invalid("%q is not a path inside the bundle. Write it like lib/tags.rego.", name)
		}
		if !isRego(name) && !isData(name) {
			return invalid("%q is neither Rego nor data. A bundle holds .rego, .json, .yaml and .yml files.", name)
		}
	}
	return nil
}

func checkLimits(files int, size int64) error {
	if files > MaxFiles || size > MaxBytes {
		return problem.New(problem.TooLarge, "policy_too_large",
			"A bundle may hold %d files and %d MiB. Keep only policies and their data in it, or split it.",
			MaxFiles, MaxBytes>>20)
	}
	return nil
}

func invalid(format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, "invalid_policy", format, args...)
}

// extension returns a file's extension in lower case. Otherwise the rules in TAGS.REGO would be silently ignored.
func extension(name string) string { return strings.ToLower(path.Ext(name)) }

func isRego(name string) bool { return extension(name) == ".rego" }

func isData(name string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, extension(name))
}

// MemoryNeeded estimates the most memory that compiling the bundle takes.
func (b Bundle) MemoryNeeded() (bytes int64) {
	const perJSONByte, perToken = 50, 450
	for name, text := range b {
		if extension(name) == ".json" {
			bytes += perJSONByte * int64(len(text))
		} else {
			bytes += perToken * memory.Tokens(text)
		}
	}
	return bytes
}

// size estimates the memory that the compiled bundle keeps, given its decoded data.
func (b Bundle) size(data map[string]any) int64 {
	const perToken = 200
	bytes := sizeOfData(data)
	for name, text := range b {
		bytes += 2 * int64(len(text))
		if isRego(name) {
			bytes += perToken * memory.Tokens(text)
		}
	}
	return bytes
}

func sizeOfData(value any) int64 {
	const perValue, perObject = 50, 350
	bytes := int64(perValue)
	switch value := value.(type) {
	case map[string]any:
		bytes += perObject
		for _, child := range value {
			bytes += sizeOfData(child)
		}
	case []any:
		for _, child := range value {
			bytes += sizeOfData(child)
		}
	}
	return bytes
}
