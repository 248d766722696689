package screen

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// The HCL parser runs inside the service and cannot be interrupted. So the tokens are measured first, and a
// configuration that would overload the parser is refused.
const (
	// maxDepth keeps the recursive parser well within its stack. A stack overflow would end the whole process.
	maxDepth = 1000
	// maxJoined limits the bytes that the parser copies to a few seconds of work. The parser splits a string at each
	// line break, $ and %, and copies all the earlier pieces each time it joins the next one. pieceCost is the overhead
	// of one piece, in addition to its text.
	maxJoined = 4 << 30
	pieceCost = 3
	// maxDigits limits the time that it takes to parse a number.
	maxDigits = 1000
)

func parse(text []byte) (*hclsyntax.Body, faults) {
	var found faults
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // The parser reports the same errors.
	meter := meter{open: []bracket{{closer: neverCloses}}}
	for _, token := range tokens {
		if excess := meter.add(token); excess != "" {
			found.add(token.Range, "%s", excess)
			return nil, found
		}
	}
	file, diagnostics := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
	for _, d := range diagnostics {
		at := hcl.Range{Start: hcl.InitialPos}
		if d.Subject != nil {
			at = *d.Subject
		}
		if d.Severity == hcl.DiagError {
			found.add(at, "%s. %s", d.Summary, d.Detail)
		}
	}
	body, _ := file.Body.(*hclsyntax.Body)
	return body, found
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:          hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:          hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:          hclsyntax.TokenCParen,
	hclsyntax.TokenOQuote:          hclsyntax.TokenCQuote,
	hclsyntax.TokenOHeredoc:        hclsyntax.TokenCHeredoc,
	hclsyntax.TokenTemplateInterp:  hclsyntax.TokenTemplateSeqEnd,
	hclsyntax.TokenTemplateControl: hclsyntax.TokenTemplateSeqEnd,
}

// neverCloses is the closing token of the file itself. No real token has this type.
const neverCloses hclsyntax.TokenType = -1

type bracket struct {
	closer hclsyntax.TokenType
	// depth is the nesting depth at which the bracket opened. text is the size of the string pieces directly inside it.
	depth, text int
}

// meter computes an upper bound on the cost of parsing a stream of tokens. A bracket deepens the syntax tree until it
// closes. Operators, indexes and template directives deepen it until the list item or attribute ends.
type meter struct {
	open   []bracket
	depth  int
	joined int64
}

// add counts a token. It returns a message if that exceeds a limit, and "" otherwise.
func (m *meter) add(token hclsyntax.Token) string {
	inner := &m.open[len(m.open)-1]
	switch token.Type {
	case inner.closer:
		m.depth = inner.depth
		m.open = m.open[:len(m.open)-1]
	case hclsyntax.TokenComma, hclsyntax.TokenEqual:
		m.depth = inner.depth + 1
	case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
		m.joined += int64(inner.text)
		inner.text += len(token.Bytes) + pieceCost
	case hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl,
		hclsyntax.TokenQuestion, hclsyntax.TokenBang, hclsyntax.TokenAnd, hclsyntax.TokenOr,
		hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
		hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq, hclsyntax.TokenDoubleColon:
		m.depth++
	}
	if closer, opens := closers[token.Type]; opens {
		m.open = append(m.open, bracket{closer: closer, depth: m.depth})
		m.depth++
	}
	switch {
	case m.depth > maxDepth:
		return fmt.Sprintf("This expression is nested or chained more than %d deep. Split it.", maxDepth)
	case m.joined > maxJoined:
		return "The strings up to here have too many lines, $ and % to be read in time. Split the longest."
	case token.Type == hclsyntax.TokenNumberLit && len(token.Bytes) > maxDigits:
		return fmt.Sprintf("This number has more than %d digits. Quote it.", maxDigits)
	}
	return ""
}
