// Package screen checks a client's configuration before an engine sees it, because even planning runs code.
//
// Blocks, functions and provider arguments are allowed only if they are known to be harmless. Anything that a later
// engine adds to the language is therefore refused until it is listed here.
package screen

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/stateless/profile"
)

// MaxSize is the size in bytes of the largest configuration.
const MaxSize = 1 << 20

const (
	maxFaults      = 20
	maxFaultLength = 500
)

// Config is a configuration that has passed the check.
type Config struct {
	// Text is the configuration that the engine may read. The parts that the service overrides are replaced with
	// spaces, so every line keeps its number.
	Text []byte
	// Secrets holds the values that look like secrets. They are needed before there is a plan to mark the real ones.
	Secrets []string
	// Literals lists, by the address of a resource block, the text that can end up in each of its attributes.
	Literals map[string][]Literals
}

// Check returns the configuration that the engine may run, or a problem that gives the line and reason of each error.
// isCallers reports whether a value is the caller's own server or credential, which a provider block may repeat.
func Check(source string, p profile.Profile, isCallers func(value string) bool) (Config, error) {
	if len(source) > MaxSize {
		return Config{}, problem.New(problem.TooLarge, "configuration_too_large",
			"The configuration has %d bytes, and the limit is %d MiB. Split it.", len(source), MaxSize>>20)
	}
	text, err := textfile.Decode([]byte(source))
	if err != nil {
		return Config{}, problem.New(problem.Invalid, "invalid_configuration", "The configuration is unreadable: %v", err)
	}
	body, syntax := parse(text)
	if len(syntax) > 0 {
		return Config{}, syntax.problem("invalid_configuration", "The configuration is not valid HCL.")
	}
	s := &screen{profile: p, isCallers: isCallers, text: bytes.Clone(text), names: namesIn(body)}
	s.root(body)
	s.functions(body)
	if len(s.faults) > 0 {
		return Config{}, s.problem("configuration_refused", "The configuration is not allowed.")
	}
	return Config{Text: s.text, Secrets: secretsIn(body, s.names), Literals: literalsIn(body, s.names)}, nil
}

type screen struct {
	faults
	profile   profile.Profile
	isCallers func(string) bool
	text      []byte
	names     names
}

// blank replaces part of the text with spaces, so that the engine does not see it.
func (s *screen) blank(part hcl.Range) {
	for i := part.Start.Byte; i < part.End.Byte; i++ {
		if s.text[i] != '\n' {
			s.text[i] = ' '
		}
	}
}

type fault struct {
	at     hcl.Pos
	reason string
}

type faults []fault

func (f *faults) add(at hcl.Range, format string, args ...any) {
	*f = append(*f, fault{at: at.Start, reason: fmt.Sprintf(format, args...)})
}

func (f *faults) problem(code, headline string) error {
	all := *f
	slices.SortStableFunc(all, func(a, b fault) int { return cmp.Compare(a.at.Byte, b.at.Byte) })
	lines := []string{headline}
	for _, fault := range all[:min(len(all), maxFaults)] {
		lines = append(lines, fmt.Sprintf("line %d: %.*s", fault.at.Line, maxFaultLength, fault.reason))
	}
	if len(all) > maxFaults {
		lines = append(lines, fmt.Sprintf("There are %d more.", len(all)-maxFaults))
	}
	return problem.New(problem.Invalid, code, "%s", strings.Join(lines, "\n"))
}

// names holds the expression behind each var.NAME and local.NAME.
type names map[string]hclsyntax.Expression

func namesIn(body *hclsyntax.Body) names {
	found := names{}
	for _, block := range body.Blocks {
		if fallback := block.Body.Attributes["default"]; block.Type == "variable" && fallback != nil {
			found["var."+label(block, 0)] = fallback.Expr
		} else if block.Type == "locals" {
			for name, attribute := range block.Body.Attributes {
				found["local."+name] = attribute.Expr
			}
		}
	}
	return found
}

// nameOf returns the first two steps of a reference, such as var.region.
func nameOf(reference hcl.Traversal) string {
	if len(reference) > 1 {
		if attribute, ok := reference[1].(hcl.TraverseAttr); ok {
			return reference.RootName() + "." + attribute.Name
		}
	}
	return reference.RootName()
}

// label returns a block's label, or "" if it is missing. The engine refuses a block with a missing label.
func label(block *hclsyntax.Block, i int) string {
	if i < len(block.Labels) {
		return block.Labels[i]
	}
	return ""
}

// each visits every node of one type in and below root.
func each[T hclsyntax.Node](root hclsyntax.Node, visit func(T)) {
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		if wanted, ok := node.(T); ok {
			visit(wanted)
		}
		return nil
	})
}
