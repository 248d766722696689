package tfconfig

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
)

// MaxFileSize is the size in bytes of the largest configuration file.
const MaxFileSize = 4 << 20

// parser reads files and keeps their text.
type parser struct {
	Faults
	sources map[string][]byte
}

// parse returns a file's body, or nil if it has recorded a fault.
func (p *parser) parse(name string, data []byte) hcl.Body {
	if len(data) > MaxFileSize {
		p.add(name, "This file is larger than %d MiB. Split it.", MaxFileSize>>20)
		return nil
	}
	text, err := textfile.Decode(data)
	if err != nil {
		// A .tf file need not be valid UTF-8: the engines accept any bytes in a comment, such as those of a Windows
		// code page. So the file is read unchanged if the engines' own lexer accepts it.
		if _, lexical := hclsyntax.LexConfig(data, name, hcl.InitialPos); isJSON(name) || lexical.HasErrors() {
			p.add(name, "%v", err)
			return nil
		}
		text = data
	}
	p.sources[name] = text
	var file *hcl.File
	var diags hcl.Diagnostics
	if isJSON(name) {
		if !p.checkJSON(name, text) {
			return nil
		}
		file, diags = hcljson.Parse(text, name)
	} else {
		tokens, lexical := hclsyntax.LexConfig(text, name, hcl.InitialPos)
		if !p.report(name, lexical) || !p.checkTokens(tokens) {
			return nil
		}
		file, diags = hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	}
	if !p.report(name, diags) {
		return nil
	}
	return file.Body
}

// checkTokens refuses input that would take the parser or evaluator far more time or stack than its length suggests.
func (p *parser) checkTokens(tokens hclsyntax.Tokens) bool {
	levels := nesting{{}}
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenNumberLit && inputs.CheckNumber(string(token.Bytes)) != nil {
			p.add(position(token.Range), "This number is out of range: %v.", inputs.ErrNumberRange)
			return false
		}
		levels = levels.after(token.Type)
		if levels.tooDeep() {
			p.add(position(token.Range), "This is nested more than %d levels deep, or chains more than %d operators. "+
				"Split it up.", maxNesting, maxOperators)
			return false
		}
	}
	return true
}

// checkJSON is like checkTokens for a JSON file.
func (p *parser) checkJSON(name string, text []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; depth <= maxNesting; {
		token, err := decoder.Token()
		if err != nil {
			return p.checkRest(name, text, decoder.InputOffset())
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if number, isNumber := token.(json.Number); isNumber && inputs.CheckNumber(number.String()) != nil {
			p.add(name, "A number is out of range: %v.", inputs.ErrNumberRange)
			return false
		}
	}
	p.add(name, "This file is nested more than %d levels deep. Flatten it.", maxNesting)
	return false
}

// checkRest refuses a JSON file that has anything left after offset, where the decoder stopped.
func (p *parser) checkRest(name string, text []byte, offset int64) bool {
	rest := bytes.TrimSpace(bytes.TrimPrefix(text[offset:], []byte(",")))
	if len(rest) > 0 {
		line := 1 + bytes.Count(bytes.TrimRight(text, " \t\r\n"), []byte("\n")) - bytes.Count(rest, []byte("\n"))
		p.add(position(hcl.Range{Filename: name, Start: hcl.Pos{Line: line}}),
			"This is not valid JSON. Look for a comment, or for a missing or extra comma or quote.")
	}
	return len(rest) == 0
}

func isJSON(name string) bool { return strings.HasSuffix(name, ".json") }

// isConfig reports whether either engine would read a file of this name as configuration.
func isConfig(name string) bool {
	base := path.Base(name)
	extension := path.Ext(strings.TrimSuffix(base, ".json"))
	return (extension == ".tf" || extension == ".tofu") && !strings.HasPrefix(base, ".")
}
