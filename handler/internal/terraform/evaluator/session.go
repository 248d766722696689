package evaluator

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// session asks one program about one input. Its queries share a cache, so a helper rule is computed once however many
// checks use it. That is most of the gain over conftest, which starts afresh for each check.
type session struct {
	compiler *ast.Compiler
	input    *ast.Term
	store    storage.Store
	txn      storage.Transaction
	cache    topdown.VirtualCache
	cancel   topdown.Cancel
	now      time.Time
	// skipped holds the errors of built-in functions, after which Rego treats the expression as undefined.
	skipped []topdown.Error
	// hasSecrets reports whether the input holds any.
	hasSecrets func() bool
	// tracer, if set, sees every step.
	tracer tracer
}

type tracer func(topdown.Event)

func (t tracer) Enabled() bool                  { return t != nil }
func (t tracer) TraceEvent(event topdown.Event) { t(event) }
func (t tracer) Config() topdown.TraceConfig    { return topdown.TraceConfig{} }

// ruleError is a fault of a rule, as opposed to a limit that was passed.
type ruleError struct{ error }

// ask runs questions in a new session, within the limits of [confine].
func ask[T any](
	ctx context.Context, p *Program, in *inputs, g Guardrail, questions func(context.Context, *session) (T, error),
) (T, error) {
	var none T
	input, err := in.build(&p.usage, g.Parameters)
	if err != nil {
		return none, err
	}
	bounds := limits{timeout: g.TimeLimit, cpu: DefaultTimeLimit, document: in.document}
	return confine(withBundle(ctx, p.bundle), bounds, func(ctx context.Context) (T, error) {
		store := newStore(p.data, in.subject.PlanFile)
		txn, err := store.NewTransaction(ctx)
		if err != nil {
			return none, err
		}
		defer store.Abort(ctx, txn)
		s := &session{
			compiler: p.compiler, input: input, store: store, txn: txn,
			cache: topdown.NewVirtualCache(), cancel: topdown.NewCancel(), now: time.Now(),
			hasSecrets: func() bool { return in.hasSecrets(&p.usage) },
		}
		defer context.AfterFunc(ctx, s.cancel.Cancel)()
		return questions(withIndexes(ctx), s)
	})
}

func newStore(data map[string]any, planFile string) storage.Store {
	if planFile == "" {
		planFile = "plan.json"
	}
	root := map[string]any{"conftest": map[string]any{
		"file": map[string]any{"name": filepath.Base(planFile), "dir": filepath.Dir(planFile)},
	}}
	maps.Copy(root, data)
	return inmem.NewFromObjectWithOpts(root, inmem.OptRoundTripOnWrite(false))
}

// value returns the value of a rule, or nil if it is undefined.
func (s *session) value(ctx context.Context, ref ast.Ref) (ast.Value, error) {
	const answer = "answer"
	var value ast.Value
	err := topdown.NewQuery(ast.NewBody(ast.Equality.Expr(ast.NewTerm(ref), ast.VarTerm(answer)))).
		WithCompiler(s.compiler).WithStore(s.store).WithTransaction(s.txn).WithInput(s.input).
		WithVirtualCache(s.cache).WithCancel(s.cancel).WithMetrics(metrics.NoOp()).
		WithBuiltins(functions).WithBuiltinErrorList(&s.skipped).
		// An index would skip, unseen, the very rules that miss a value.
		WithQueryTracer(s.tracer).WithIndexing(s.tracer == nil).
		// With a fixed seed, a policy that draws random numbers still judges one plan one way.
		WithTime(s.now).WithSeed(rand.NewChaCha8([32]byte{})).
		Iter(ctx, func(result topdown.QueryResult) error {
			value = result[answer].Value
			return nil
		})
	if fault, ok := errors.AsType[*topdown.Error](err); ok {
		return nil, ruleError{errors.New(s.describe(fault))}
	}
	// Findings copy and print the value.
	if value != nil && !mayAllocate(ctx, 4*printedSize(ast.NewTerm(value))) {
		return nil, errMemory
	}
	return value, err
}

// describe words a fault. The values that its message goes on to quote are left out if they may be secret.
func (s *session) describe(fault *topdown.Error) string {
	message, _, goesOn := strings.Cut(fault.Message, ":")
	switch {
	case !goesOn || fault.Code == topdown.ConflictErr:
	case s.hasSecrets():
		message += " failed, with a message that may quote a secret"
	default:
		message = fault.Message
	}
	return place(fault.Location) + ": " + message
}

// excepted reports whether the package's exception rule lifts a check, as `exception contains ["suffix"]` does.
func (s *session) excepted(ctx context.Context, c check) (bool, error) {
	exceptions, err := s.value(ctx, c.exceptions)
	if err != nil {
		return false, err
	}
	for _, names := range members(exceptions) {
		if slices.ContainsFunc(members(names.Value), ast.StringTerm(c.suffix).Equal) {
			return true, nil
		}
	}
	return false, nil
}

// members returns what value[_] ranges over.
func members(value ast.Value) []*ast.Term {
	var terms []*ast.Term
	switch value := value.(type) {
	case collection:
		value.Foreach(func(member *ast.Term) { terms = append(terms, member) })
	case ast.Object:
		value.Foreach(func(_, member *ast.Term) { terms = append(terms, member) })
	}
	return terms
}
