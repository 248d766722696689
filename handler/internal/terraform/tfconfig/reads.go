package tfconfig

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var (
	// fileFunction matches the functions whose first argument is a path that they read.
	fileFunction = regexp.MustCompile(`^(templatefile|file(set|exists|md5|sha\d+|base64(sha\d+)?)?)$`)
	// textFunction matches the functions whose literal arguments, such as ".", are plain text and not paths.
	textFunction = regexp.MustCompile(`^(split|join|replace|trim(prefix|suffix)?|(starts|ends)with|strcontains)$`)
)

// template is a file that templatefile renders.
type template struct {
	path pathValue
	at   string
}

// readFinder is the [hclsyntax.Walker] that records what a module's expressions can read.
type readFinder struct {
	*evaluator
	module *Module
	// settled holds the expressions whose reads have already been recorded.
	settled map[hclsyntax.Expression]bool
	// above has an entry for each node that encloses the current one.
	above []surroundings
}

type surroundings struct {
	settled bool
	// altered is true inside an expression that can transform a path, such as a function call.
	altered bool
}

func newReadFinder(m *Module, locals map[string]hclsyntax.Expression) *readFinder {
	return &readFinder{
		evaluator: newEvaluator(locals), module: m, settled: map[hclsyntax.Expression]bool{}, above: []surroundings{{}},
	}
}

// findReads fills in the module's reads, once all its files are known.
func (l *loader) findReads() {
	finder := newReadFinder(&l.module, l.locals)
	for _, node := range l.syntax {
		_ = hclsyntax.Walk(node, finder)
	}
	for _, r := range l.module.Resources {
		if r.runsProgram(l.module.Providers[r.Provider]) {
			l.module.ComputedReads = append(l.module.ComputedReads, r.At)
		}
		for _, provisioner := range r.Provisioners {
			l.module.ComputedReads = append(l.module.ComputedReads, provisioner.At)
		}
	}
	for _, call := range l.module.Calls {
		if call.Source == "" {
			l.module.ComputedReads = append(l.module.ComputedReads, call.At)
		}
	}
	l.module.sortReads()
}

func (m *Module) sortReads() {
	// Reads keeps the empty string, which stands for the whole repository.
	m.Reads = slices.Compact(slices.Sorted(slices.Values(m.Reads)))
	m.RootReads = sortedSet(m.RootReads)
	m.ComputedReads = sortedSet(m.ComputedReads)
	m.literals = sortedSet(m.literals)
}

// Enter implements [hclsyntax.Walker].
func (f *readFinder) Enter(node hclsyntax.Node) hcl.Diagnostics {
	here := f.above[len(f.above)-1]
	if expr, isExpression := node.(hclsyntax.Expression); isExpression && !here.settled {
		here.settled = f.settled[expr] || f.inspect(expr, here.altered)
		switch expr.(type) {
		case *hclsyntax.ObjectConsExpr, *hclsyntax.TupleConsExpr:
		default:
			here.altered = true
		}
	}
	f.above = append(f.above, here)
	return nil
}

// Exit implements [hclsyntax.Walker].
func (f *readFinder) Exit(hclsyntax.Node) hcl.Diagnostics {
	f.above = f.above[:len(f.above)-1]
	return nil
}

// inspect records what an expression reads, and reports whether that covers all of its subexpressions.
func (f *readFinder) inspect(expr hclsyntax.Expression, altered bool) bool {
	if call, isCall := expr.(*hclsyntax.FunctionCallExpr); isCall && functionName(call) != "abspath" {
		f.call(call)
		return false
	}
	value := f.value(expr)
	switch {
	case value.origin != noOrigin:
		if !f.record(value, "*") || altered {
			f.computed(expr)
		}
	case value.complete && !value.isOutside():
		f.module.literals = append(f.module.literals, value.text)
	case strings.HasPrefix(value.text, "../"):
		// Text that starts with ../ is almost always a path, and a provider may read it.
		f.computed(expr)
	}
	if text, isTemplate := expr.(*hclsyntax.TemplateExpr); isTemplate && !value.complete {
		f.embedded(text)
	}
	return value.complete
}

// embedded records the paths inside a string that cannot be evaluated as a whole, such as a shell command.
func (f *readFinder) embedded(text *hclsyntax.TemplateExpr) {
	for i, part := range text.Parts {
		value := f.value(part)
		f.settled[part] = value.complete
		if value.origin == noOrigin {
			continue
		}
		value = f.join(text.Parts[i:])
		if end := strings.IndexAny(value.text, "\"\r\n"); end >= 0 {
			value.text = value.text[:end]
			value.complete = true
		}
		f.record(value, "*")
		f.computed(part)
	}
}

func (f *readFinder) call(call *hclsyntax.FunctionCallExpr) {
	switch name := functionName(call); {
	case textFunction.MatchString(name):
		for _, argument := range call.Args {
			value := f.value(argument)
			f.settled[argument] = value.complete && value.origin == noOrigin && !strings.HasPrefix(value.text, "../")
		}
	case name == "templatestring":
		// Its template can call a file function.
		f.computed(call)
	case name == "fileset" && len(call.Args) == 2:
		slash := pathValue{text: "/", complete: true}
		f.read(call, f.argument(call, 0).then(slash).then(f.argument(call, 1)), `*?[{\`)
	case fileFunction.MatchString(name) && len(call.Args) > 0:
		value := f.argument(call, 0)
		f.read(call, value, "*")
		if name == "templatefile" && value.complete && !value.isOutside() {
			f.module.templates = append(f.module.templates, template{path: value, at: position(call.Range())})
		}
	}
}

func (f *readFinder) argument(call *hclsyntax.FunctionCallExpr, i int) pathValue {
	value := f.value(call.Args[i])
	f.settled[call.Args[i]] = value.complete
	if i == 0 {
		return absolute(value)
	}
	return value
}

func (f *readFinder) read(call *hclsyntax.FunctionCallExpr, value pathValue, wildcards string) {
	if !value.isOutside() && !f.record(value, wildcards) {
		f.computed(call)
	}
}

// record adds the path that a value with an origin names. If the end of the path is computed or is a pattern, it adds
// the directory instead. It reports whether every file that the value can name is at or below the added path.
func (f *readFinder) record(value pathValue, wildcards string) bool {
	if value.text != "" && value.text[0] != '/' {
		return false
	}
	name, covered := value.text, value.complete
	if wildcard := strings.IndexAny(name, wildcards); wildcard >= 0 {
		covered = covered && !strings.Contains(name[wildcard:], "..")
		name, _ = path.Split(name[:wildcard])
	} else if !value.complete {
		name, _ = path.Split(name)
	}
	if value.origin == rootOrigin {
		f.module.RootReads = append(f.module.RootReads, path.Join(".", name))
	} else if name, inside := Join(f.module.Dir, name); inside {
		f.module.Reads = append(f.module.Reads, name)
	}
	return covered
}

func (f *readFinder) computed(expr hclsyntax.Expression) {
	f.module.ComputedReads = append(f.module.ComputedReads, position(expr.Range()))
}
