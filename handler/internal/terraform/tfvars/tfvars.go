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

// paddedHeredoc matches the first line of a heredoc that ends in spaces. The spaces are invisible in an editor, but HCL
// refuses them.
var paddedHeredoc = regexp.MustCompile(`(<<-?[\w-]+)[ \t]+\n`)

// Parse returns each variable's value as JSON, with numbers kept exact. The file is read as JSON if its name ends in
// .json or it starts with a bracket. An error is a problem with the code "invalid_variables" that names the line.
func Parse(name string, data []byte) (map[string]json.RawMessage, error) {
	if len(data) > MaxSize {
		return nil, invalid(fmt.Sprintf("%s: This file is larger than %d MiB. Split it.", name, MaxSize>>20))
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, invalid(fmt.Sprintf("%s: %v", name, err))
	}
	text = normalizeLines(text)
	attributes, err := parseAttributes(name, text)
	if err != nil && paddedHeredoc.Match(text) {
		// The spaces are removed only after parsing has failed, because in a valid file the same characters can be part
		// of a heredoc's text.
		attributes, err = parseAttributes(name, paddedHeredoc.ReplaceAll(text, []byte("$1\n")))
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

// normalizeLines ends every line with a line feed, so that a heredoc has the same value on whichever system the file
// was saved. It also drops the Ctrl-Z with which some Windows tools end a file.
func normalizeLines(text []byte) []byte {
	text = bytes.ReplaceAll(bytes.TrimRight(text, "\x1a"), []byte("\r\n"), []byte("\n"))
	return append(bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), '\n')
}

func parseAttributes(name string, text []byte) (hcl.Attributes, error) {
	// No .tfvars file can start with a bracket.
	start := bytes.TrimSpace(text)
	isJSON := strings.HasSuffix(name, ".json") || bytes.HasPrefix(start, []byte("{")) ||
		bytes.HasPrefix(start, []byte("["))
	checkedName := "values.tfvars"
	if isJSON {
		checkedName += ".json"
	}
	// This check comes before parsing, because it also refuses a file that would exhaust the parser's memory.
	if faults := tfconfig.CheckVariableFile(checkedName, text); len(faults) > 0 {
		return nil, invalid(name + strings.TrimPrefix(faults[0].At, checkedName) + ": " +
			strings.ReplaceAll(faults[0].Message, checkedName, name))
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
