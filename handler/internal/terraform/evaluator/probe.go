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

// In Rego, a rule that reads an undefined value simply does not fire. So the findings alone do not show that a rule
// needed a value that is unknown or redacted. A probe finds that out. It runs the checks once more, on a copy of the
// plan that has a placeholder for each such value, and traces the evaluation to see which placeholders the checks read.

// lookup records the first time that a check read a placeholder, or read data that its bundle does not define.
type lookup struct {
	check    check
	location string
	// Either place is the place of the placeholder, or data names the missing data.
	place *plan.Place
	data  string
	// handled is true if the bundle itself checks whether the value is unknown, so that its author has dealt with the
	// case.
	handled bool
}

// placeholder describes a unique string that a probe has put into the plan. The string replaces the value in
// change.after or, if isMark is true, the value's entry in change.after_unknown.
type placeholder struct {
	place  *plan.Place
	isMark bool
}

// placeholderPrefix starts the text of every placeholder, and sets it apart from the values of real plans.
const placeholderPrefix = "\x00"

type probe struct {
	program      *Program
	placeholders map[ast.String]placeholder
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

// probeLookups runs a probe, and returns where the checks read one of the places, or read missing data.
func (g Guardrail) probeLookups(ctx context.Context, in *inputs, p *plan.Plan, places []plan.Place) ([]lookup, error) {
	placeholders := map[ast.String]placeholder{}
	substitutes := make([]plan.Substitute, len(places))
	for i := range places {
		value := placeholderPrefix + "value " + strconv.Itoa(i)
		mark := placeholderPrefix + "mark " + strconv.Itoa(i)
		placeholders[ast.String(value)] = placeholder{place: &places[i]}
		placeholders[ast.String(mark)] = placeholder{place: &places[i], isMark: true}
		substitutes[i] = plan.Substitute{Place: places[i], Value: value, Mark: mark}
	}
	in = in.withDocument(p.Substituted(substitutes).Document())
	return withQuerier(ctx, g.Program, in, g, func(ctx context.Context, q *querier) ([]lookup, error) {
		pr := &probe{
			program: g.Program, placeholders: placeholders,
			seen: map[lookupKey]bool{}, handled: map[*plan.Place]bool{},
		}
		untraced := *q
		untraced.cache = topdown.NewVirtualCache()
		pr.ruleValue = func(rule ast.Ref) ast.Value {
			value, _ := untraced.value(ctx, rule)
			return value
		}
		q.tracer = pr.trace
		return pr.run(ctx, q)
	})
}

func (pr *probe) run(ctx context.Context, q *querier) ([]lookup, error) {
	for _, c := range pr.program.checks {
		pr.running = c
		excepted, err := q.excepted(ctx, c)
		if err == nil && !excepted {
			_, err = q.value(ctx, c.ref)
		}
		// A placeholder can make a rule fail, for example by having the wrong type. By then the lookup has been
		// recorded, so the error does not matter.
		if err != nil && !errors.As(err, new(ruleError)) {
			return nil, err
		}
	}
	for i, l := range pr.lookups {
		pr.lookups[i].handled = pr.handled[l.place]
	}
	return pr.lookups, nil
}

// trace is called before OPA evaluates each expression. It records the placeholders that the expression is about to
// read.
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
			root, path := pr.splitReference(event, ref)
			pr.follow(event, root, path, true)
		} else if _, isVariable := operand.Value.(ast.Var); isVariable && pr.program.usage.walks {
			pr.noteWalkedValue(event, event.Plug(operand).Value)
		}
	}
	if !expr.IsCall() || len(operands) < 2 {
		return
	}
	if slices.ContainsFunc(comparisons, func(b *ast.Builtin) bool { return expr.Operator().Equal(b.Ref()) }) {
		a, b := pr.valueOf(event, operands[0]), pr.valueOf(event, operands[1])
		pr.compare(event, a, b)
		pr.compare(event, b, a)
	}
	if expr.Operator().Equal(objectGet) {
		pr.follow(event, event.Plug(operands[0]).Value, keysOf(event.Plug(operands[1])), true)
	}
}

var (
	objectGet = ast.ObjectGet.Ref()
	// comparisons are the operators that can read the members of an object without a reference to each member.
	comparisons = []*ast.Builtin{ast.Equality, ast.Equal, ast.NotEqual, ast.ObjectSubset}
)

func (pr *probe) noteIfMissing(event topdown.Event, reference *ast.Term) {
	if len(pr.program.disablingReads) == 0 {
		return
	}
	if missing, found := pr.program.disablingReads[locateReference(reference)]; found {
		pr.record(event, lookup{data: missing.name})
	}
}

// valueOf returns an operand's value. It returns nil if the operand is undefined, or has a variable that is not bound
// yet.
func (pr *probe) valueOf(event topdown.Event, operand *ast.Term) ast.Value {
	ref, isRef := operand.Value.(ast.Ref)
	if !isRef {
		return event.Plug(operand).Value
	}
	value, path := pr.splitReference(event, ref)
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

// compare records the placeholders in an object that are compared with another object's members under the same keys.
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

// noteWalkedValue records a placeholder that a rule has reached with walk, if the bundle mentions the value's key.
func (pr *probe) noteWalkedValue(event topdown.Event, value ast.Value) {
	text, _ := value.(ast.String)
	if found, isPlaceholder := pr.placeholders[text]; isPlaceholder && !found.isMark {
		key, isKey := found.place.Steps[len(found.place.Steps)-1].(string)
		if isKey && pr.program.usage.literals[key] != nil {
			pr.noteString(event, text, true)
		}
	}
}

// splitReference returns the value at which a reference starts, or nil, and the keys that follow.
func (pr *probe) splitReference(event topdown.Event, ref ast.Ref) (ast.Value, ast.Ref) {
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

// follow follows a path from a value, as Rego is about to do, and records the placeholders that it reaches. The
// argument named says whether the last step was a specific key, rather than a variable that ranges over all keys.
func (pr *probe) follow(event topdown.Event, value ast.Value, path ast.Ref, named bool) {
	if text, isText := value.(ast.String); isText {
		pr.noteString(event, text, named)
		return
	}
	if len(path) == 0 {
		// The rule may read the elements of the list, as `22 in rule.ports` does when one of the ports is unknown.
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

// noteString records a lookup if the string is a placeholder.
func (pr *probe) noteString(event topdown.Event, text ast.String, named bool) {
	switch found, isPlaceholder := pr.placeholders[text]; {
	case !isPlaceholder:
	case found.isMark:
		pr.handled[found.place] = true
	// A rule that loops over all the attributes of a resource does not depend on any particular one.
	case named || len(found.place.Steps) > 1:
		asked := pr.program.asksIfUnknown()[lineOf(event.Location)]
		if name, _ := found.place.Steps[0].(string); asked[name] || asked[anyAttribute] {
			pr.handled[found.place] = true
		}
		pr.record(event, lookup{place: found.place})
	}
}

func (pr *probe) record(event topdown.Event, l lookup) {
	if key := (lookupKey{pr.running.name, l.data, l.place}); !pr.seen[key] {
		pr.seen[key] = true
		l.check = pr.running
		l.location = fileAndLine(event.Location)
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

// anyAttribute stands for all attributes. It is used when a rule reads after_unknown without a literal key.
const anyAttribute = ""

// linesThatAskIfUnknown finds the rules that read after_unknown. For each line of such a rule, it returns the
// attributes that the rule looks up there.
func linesThatAskIfUnknown(compiler *ast.Compiler) map[line]map[string]bool {
	lines := map[line]map[string]bool{}
	afterUnknown := ast.StringTerm("after_unknown")
	for _, module := range compiler.Modules {
		for _, rule := range module.Rules {
			asked := map[string]bool{}
			ast.WalkTerms(rule, func(term *ast.Term) bool {
				ref, _ := term.Value.(ast.Ref)
				i := slices.IndexFunc(ref, afterUnknown.Equal)
				if i < 0 && !term.Equal(afterUnknown) {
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
