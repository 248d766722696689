// Package tfvars reads values for a module's variables, from .tfvars or JSON, as people save and paste them.
package tfvars

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// MaxSize is the size in bytes of the largest file.
const MaxSize = 1 << 20

// paddedHeredoc finds the start of a heredoc with spaces after it, which nobody can see and HCL refuses.
var paddedHeredoc = regexp.MustCompile(`(<<-?[\w-]+)[ \t]+\n`)

// Parse returns each variable's value as JSON, with its numbers exact. The file is JSON if its name or its start says
// so. A fault is a problem with the code "invalid_variables" that names the line.
func Parse(name string, data []byte) (map[string]json.RawMessage, error) {
	if len(data) > MaxSize {
		return nil, invalid(fmt.Sprintf("%s: This file is larger than %d MiB. Split it.", name, MaxSize>>20))
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, invalid(fmt.Sprintf("%s: %v", name, err))
	}
	text = plainLines(text)
	attributes, err := read(name, text)
	if err != nil && paddedHeredoc.Match(text) {
		// Only now, since in a valid file the same characters can be a heredoc's own text.
		attributes, err = read(name, paddedHeredoc.ReplaceAll(text, []byte("$1\n")))
	}
	if err != nil {
		return nil, err
	}
	values := make(map[string]json.RawMessage, len(attributes))
	for _, variable := range slices.Sorted(maps.Keys(attributes)) {
		attribute := attributes[variable]
		values[variable], err = evaluate(attribute.Expr)
		if err != nil {
			return nil, invalid(fmt.Sprintf("%s:%d: %s: %v.", name, attribute.Range.Start.Line, variable, err))
		}
	}
	return values, nil
}

// plainLines ends every line with a line feed, so that a heredoc means the same wherever the file was saved.
func plainLines(text []byte) []byte {
	text = bytes.ReplaceAll(bytes.TrimRight(text, "\x1a"), []byte("\r\n"), []byte("\n"))
	return append(bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), '\n')
}

func read(name string, text []byte) (hcl.Attributes, error) {
	// No .tfvars file can start with a bracket.
	start := bytes.TrimSpace(text)
	isJSON := strings.HasSuffix(name, ".json") || bytes.HasPrefix(start, []byte("{")) ||
		bytes.HasPrefix(start, []byte("["))
	alias := "values.tfvars"
	if isJSON {
		alias += ".json"
	}
	// This check comes first because it also refuses what would exhaust the parser.
	if faults := tfconfig.CheckVariableFile(alias, text); len(faults) > 0 {
		return nil, invalid(name + strings.TrimPrefix(faults[0].At, alias) + ": " +
			strings.ReplaceAll(faults[0].Message, alias, name))
	}
	var file *hcl.File
	if isJSON {
		file, _ = hcljson.Parse(text, name)
	} else {
		file, _ = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	attributes, _ := file.Body.JustAttributes()
	return attributes, nil
}

func evaluate(expr hcl.Expression) (json.RawMessage, error) {
	if err := inputs.CheckConstant(expr); err != nil {
		return nil, err
	}
	// Without a context there are no variables or functions, and "${" in JSON is plain text.
	value, diags := expr.Value(nil)
	if diags.HasErrors() {
		return nil, fmt.Errorf("%s. Write a plain value, with text in double quotes", diags[0].Summary)
	}
	return inputs.Marshal(value)
}

func invalid(detail string) error {
	return problem.New(problem.Invalid, "invalid_variables", "%s", detail)
}
