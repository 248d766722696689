package evaluator

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// Rego passes over whatever is undefined, so a verdict does not show that a rule missed a value. A probe does: it runs
// the checks once more, on a plan with a token in the place of each value in question, and watches their lookups.

// lookup is the first time that a check looked for a value in question, or for data that its bundle lacks.
type lookup struct {
	check check
	at    string
	// Either place or data is set.
	place *plan.Place
	data  string
	// handled is set if the bundle itself asks whether the value is unknown.
	handled bool
}

// token stands at a place in change.after or, as its mark, in change.after_unknown.
type token struct {
	place  *plan.Place
	isMark bool
}

// placeholderPrefix starts the text of every placeholder, and sets it apart from the values of real plans.
const placeholderPrefix = "\x00"

type probe struct {
	program *Program
	tokens  map[ast.String]token
	// ruleValue returns the value of a rule, or nil.
	ruleValue func(ast.Ref) ast.Value

	running check
	lookups []lookup
	seen    map[lookupKey]bool
	handled map[*plan.Place]bool
}

type lookupKey struct {
	check, data string
	place       *plan.Place
}

// lookUps returns where the checks look for one of the places, or for missing data.
func (g Guardrail) lookUps(ctx context.Context, in *inputs, p *plan.Plan, places []plan.Place) ([]lookup, error) {
	tokens, substitutes := map[ast.String]token{}, make([]plan.Substitute, len(places))
	for i := range places {
		value := placeholderPrefix + "value " + strconv.Itoa(i)
		mark := placeholderPrefix + "mark " + strconv.Itoa(i)
		tokens[ast.String(value)] = token{place: &places[i]}
		tokens[ast.String(mark)] = token{place: &places[i], isMark: true}
		substitutes[i] = plan.Substitute{Place: places[i], Value: value, Mark: mark}
	}
	in = in.of(p.Substituted(substitutes).Document())
	return ask(ctx, g.Program, in, g, func(ctx context.Context, s *session) ([]lookup, error) {
		pr := &probe{program: g.Program, tokens: tokens, seen: map[lookupKey]bool{}, handled: map[*plan.Place]bool{}}
		untraced := *s
		untraced.cache = topdown.NewVirtualCache()
		pr.ruleValue = func(rule ast.Ref) ast.Value {
			value, _ := untraced.value(ctx, rule)
			return value
		}
		s.tracer = pr.trace
		return pr.run(ctx, s)
	})
}

func (pr *probe) run(ctx context.Context, s *session) ([]lookup, error) {
	for _, c := range pr.program.checks {
		pr.running = c
		excepted, err := s.excepted(ctx, c)
		if err == nil && !excepted {
			_, err = s.value(ctx, c.ref)
		}
		// A token can make a rule fail, but only once it has been looked up.
		if err != nil && !errors.As(err, new(ruleError)) {
			return nil, err
		}
	}
	for i, l := range pr.lookups {
		pr.lookups[i].handled = pr.handled[l.place]
	}
	return pr.lookups, nil
}

func (pr *probe) trace(event topdown.Event) {
	expr, isExpr := event.Node.(*ast.Expr)
	if !isExpr || event.Op != topdown.EvalOp || event.Location == nil {
		return
	}
	operands := expr.Operands()
	if term, isTerm := expr.Terms.(*ast.Term); isTerm {
		operands = []*ast.Term{term}
	}
	for _, operand := range operands {
		if ref, isRef := operand.Value.(ast.Ref); isRef {
			pr.noteIfMissing(event, operand)
			root, path := pr.start(event, ref)
			pr.follow(event, root, path, true)
		} else if _, isVariable := operand.Value.(ast.Var); isVariable && pr.program.usage.walks {
			pr.meetWalked(event, event.Plug(operand).Value)
		}
	}
	if expr.IsCall() && len(operands) > 1 && slices.ContainsFunc(comparisons, func(b *ast.Builtin) bool {
		return expr.Operator().Equal(b.Ref())
	}) {
		a, b := pr.valueOf(event, operands[0]), pr.valueOf(event, operands[1])
		pr.compare(event, a, b)
		pr.compare(event, b, a)
	}
	if expr.IsCall() && expr.Operator().Equal(objectGet) && len(operands) > 1 {
		pr.follow(event, event.Plug(operands[0]).Value, keysOf(event.Plug(operands[1])), true)
	}
}

var (
	objectGet = ast.ObjectGet.Ref()
	// comparisons look into objects without a reference to each member.
	comparisons = []*ast.Builtin{ast.Equality, ast.Equal, ast.NotEqual, ast.ObjectSubset}
)

func (pr *probe) noteIfMissing(event topdown.Event, reference *ast.Term) {
	if len(pr.program.silencing) == 0 {
		return
	}
	if missing, found := pr.program.silencing[readAt(reference)]; found {
		pr.record(event, lookup{data: missing.name})
	}
}

// valueOf returns an operand's value, or nil if it has none yet or several.
func (pr *probe) valueOf(event topdown.Event, operand *ast.Term) ast.Value {
	ref, isRef := operand.Value.(ast.Ref)
	if !isRef {
		return event.Plug(operand).Value
	}
	value, path := pr.start(event, ref)
	for _, key := range path {
		if value == nil {
			return nil
		}
		child := ast.NewTerm(value).Get(event.Plug(key))
		value = nil
		if child != nil {
			value = child.Value
		}
	}
	return value
}

// compare notes the tokens in an object at the keys that another object has too.
func (pr *probe) compare(event topdown.Event, value, other ast.Value) {
	object, isObject := value.(ast.Object)
	pattern, isPattern := other.(ast.Object)
	if !isObject || !isPattern {
		return
	}
	pattern.Foreach(func(key, wanted *ast.Term) {
		if child := object.Get(key); child != nil && !child.Equal(wanted) {
			pr.follow(event, child.Value, nil, true)
			pr.compare(event, child.Value, wanted.Value)
		}
	})
}

// meetWalked notes a token that a rule has come upon by walk, if the bundle has its key.
func (pr *probe) meetWalked(event topdown.Event, value ast.Value) {
	text, _ := value.(ast.String)
	if t, isToken := pr.tokens[text]; isToken && !t.isMark {
		if key, isKey := t.place.Steps[len(t.place.Steps)-1].(string); isKey && pr.program.usage.words[key] != nil {
			pr.meet(event, text, true)
		}
	}
}

// start returns the value at which a reference starts, or nil, and the keys that follow.
func (pr *probe) start(event topdown.Event, ref ast.Ref) (ast.Value, ast.Ref) {
	switch {
	case ref[0].Equal(ast.InputRootDocument):
		return event.Input().Value, ref[1:]
	case !ref[0].Equal(ast.DefaultRootDocument):
		return event.Plug(ref[0]).Value, ref[1:]
	}
	literal := ref[:1+len(literalPath(ref))]
	for end := 2; end <= len(literal) && end < len(ref); end++ {
		if len(pr.program.compiler.GetRulesExact(ref[:end])) > 0 {
			return pr.ruleValue(ref[:end]), ref[end:]
		}
	}
	return nil, nil
}

// follow takes the way that Rego is about to take from a value, and notes the tokens on it.
func (pr *probe) follow(event topdown.Event, value ast.Value, path ast.Ref, named bool) {
	if text, isText := value.(ast.String); isText {
		pr.meet(event, text, named)
		return
	}
	if len(path) == 0 {
		// As in `22 in rule.ports`, where one of the ports is unknown.
		if list, isList := value.(*ast.Array); isList && named {
			list.Until(func(element *ast.Term) bool {
				pr.follow(event, element.Value, nil, false)
				return !ast.IsScalar(element.Value)
			})
		}
		return
	}
	if key := event.Plug(path[0]); !key.IsGround() {
		for _, child := range members(value) {
			pr.follow(event, child.Value, path[1:], false)
		}
	} else if child := ast.NewTerm(value).Get(key); child != nil {
		pr.follow(event, child.Value, path[1:], true)
	}
}

func (pr *probe) meet(event topdown.Event, text ast.String, named bool) {
	switch t, isToken := pr.tokens[text]; {
	case !isToken:
	case t.isMark:
		pr.handled[t.place] = true
	// A rule that goes through all attributes of a resource names none of them.
	case named || len(t.place.Steps) > 1:
		asked := pr.program.asksIfUnknown()[lineOf(event.Location)]
		if name, _ := t.place.Steps[0].(string); asked[name] || asked[anyAttribute] {
			pr.handled[t.place] = true
		}
		pr.record(event, lookup{place: t.place})
	}
}

func (pr *probe) record(event topdown.Event, l lookup) {
	if key := (lookupKey{pr.running.name, l.data, l.place}); !pr.seen[key] {
		pr.seen[key] = true
		l.check, l.at = pr.running, place(event.Location)
		pr.lookups = append(pr.lookups, l)
	}
}

// line is a line of a bundle.
type line struct {
	file string
	row  int
}

func lineOf(location *ast.Location) line {
	if location == nil {
		return line{}
	}
	return line{location.File, location.Row}
}

// anyAttribute stands for an attribute that a rule does not spell out after after_unknown.
const anyAttribute = ""

// linesThatAskIfUnknown returns, for each line of a rule that reads after_unknown, the attributes that it asks about.
func linesThatAskIfUnknown(compiler *ast.Compiler) map[line]map[string]bool {
	lines, word := map[line]map[string]bool{}, ast.StringTerm("after_unknown")
	for _, module := range compiler.Modules {
		for _, rule := range module.Rules {
			asked := map[string]bool{}
			ast.WalkTerms(rule, func(term *ast.Term) bool {
				ref, _ := term.Value.(ast.Ref)
				i := slices.IndexFunc(ref, word.Equal)
				if i < 0 && !term.Equal(word) {
					return false
				}
				names := []string{anyAttribute}
				if i >= 0 {
					names = append(literalPath(ref[i:]), anyAttribute)
				}
				asked[names[0]] = true
				return true
			})
			if len(asked) > 0 {
				ast.WalkExprs(rule, func(expr *ast.Expr) bool {
					lines[lineOf(expr.Location)] = asked
					return false
				})
			}
		}
	}
	return lines
}
