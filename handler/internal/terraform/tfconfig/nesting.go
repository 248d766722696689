package tfconfig

import "github.com/hashicorp/hcl/v2/hclsyntax"

// HCL parses and evaluates recursively, and a stack overflow would end the whole process. Each bracket, and each
// operator in a chain, makes the recursion deeper.
const (
	maxNesting   = 64
	maxOperators = 500
)

// nesting has a level for the file and one for each bracket that is open.
type nesting []level

type level struct {
	// operators counts the operators in the current expression. peak is the highest count of any expression on this
	// level.
	operators, peak int
}

// after returns the nesting once a token has been read.
func (n nesting) after(token hclsyntax.TokenType) nesting {
	top := &n[len(n)-1]
	switch token {
	case hclsyntax.TokenComma, hclsyntax.TokenEqual:
		top.operators = 0
	case hclsyntax.TokenOBrace, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
		return append(n, level{})
	case hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl:
		top.reach(top.operators + 1)
		return append(n, level{})
	case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
		if len(n) > 1 {
			n = n[:len(n)-1]
			n[len(n)-1].reach(top.peak)
		}
	case hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual, hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq,
		hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq, hclsyntax.TokenAnd, hclsyntax.TokenOr,
		hclsyntax.TokenBang, hclsyntax.TokenQuestion:
		top.reach(top.operators + 1)
	}
	return n
}

func (n nesting) tooDeep() bool { return len(n) > maxNesting || n[len(n)-1].operators > maxOperators }

func (l *level) reach(operators int) {
	l.operators = max(l.operators, operators)
	l.peak = max(l.peak, operators)
}
