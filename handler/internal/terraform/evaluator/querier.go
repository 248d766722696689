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

// querier evaluates the rules of one program on one input. Its queries share a cache, so a helper rule is computed
// once, however many checks use it. That is the main reason why it is faster than conftest, which starts afresh for
// each check.
type querier struct {
	compiler *ast.Compiler
	input    *ast.Term
	store    storage.Store
	txn      storage.Transaction
	cache    topdown.VirtualCache
	cancel   topdown.Cancel
	now      time.Time
	// failedCalls holds the errors of built-in functions. Rego treats such a call as undefined and carries on.
	failedCalls []topdown.Error
	// hasSecrets reports whether the input holds a secret.
	hasSecrets func() bool
	// tracer, if it is set, is called for every step of the evaluation.
	tracer tracer
}

type tracer func(topdown.Event)

func (t tracer) Enabled() bool                  { return t != nil }
func (t tracer) TraceEvent(event topdown.Event) { t(event) }
func (t tracer) Config() topdown.TraceConfig    { return topdown.TraceConfig{} }

// ruleError is an error in a rule, as opposed to a limit that was passed.
type ruleError struct{ error }

// withQuerier calls queries with a new querier, within the limits of [runLimited].
func withQuerier[T any](
	ctx context.Context, p *Program, in *inputs, g Guardrail, queries func(context.Context, *querier) (T, error),
) (T, error) {
	var none T
	input, err := in.build(&p.usage, g.Parameters)
	if err != nil {
		return none, err
	}
	bounds := limits{timeout: g.TimeLimit, cpu: DefaultTimeLimit, document: in.document}
	return runLimited(withBundle(ctx, p.bundle), bounds, func(ctx context.Context) (T, error) {
		store := newStore(p.data, in.subject.PlanFile)
		txn, err := store.NewTransaction(ctx)
		if err != nil {
			return none, err
		}
		defer store.Abort(ctx, txn)
		q := &querier{
			compiler: p.compiler, input: input, store: store, txn: txn,
			cache: topdown.NewVirtualCache(), cancel: topdown.NewCancel(), now: time.Now(),
			hasSecrets: func() bool { return in.hasSecrets(&p.usage) },
		}
		defer context.AfterFunc(ctx, q.cancel.Cancel)()
		return queries(withIndexes(ctx), q)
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
func (q *querier) value(ctx context.Context, ref ast.Ref) (ast.Value, error) {
	const answer = "answer"
	var value ast.Value
	err := topdown.NewQuery(ast.NewBody(ast.Equality.Expr(ast.NewTerm(ref), ast.VarTerm(answer)))).
		WithCompiler(q.compiler).WithStore(q.store).WithTransaction(q.txn).WithInput(q.input).
		WithVirtualCache(q.cache).WithCancel(q.cancel).WithMetrics(metrics.NoOp()).
		WithBuiltins(functions).WithBuiltinErrorList(&q.failedCalls).
		// OPA's rule index is off while tracing. It would skip a rule that reads a placeholder, and the tracer would
		// never see the read.
		WithQueryTracer(q.tracer).WithIndexing(q.tracer == nil).
		// With a fixed seed, a policy that uses random numbers still gives the same findings for the same plan.
		WithTime(q.now).WithSeed(rand.NewChaCha8([32]byte{})).
		Iter(ctx, func(result topdown.QueryResult) error {
			value = result[answer].Value
			return nil
		})
	if fault, ok := errors.AsType[*topdown.Error](err); ok {
		return nil, ruleError{errors.New(q.describe(fault))}
	}
	// Making findings will copy and print the value, so there must be room for that too.
	if value != nil && !mayAllocate(ctx, 4*printedSize(ast.NewTerm(value))) {
		return nil, errMemory
	}
	return value, err
}

// describe returns the location and message of an error. OPA quotes values after the first colon of a message, so that
// part is left out if the input has secrets.
func (q *querier) describe(fault *topdown.Error) string {
	message, _, goesOn := strings.Cut(fault.Message, ":")
	switch {
	case !goesOn || fault.Code == topdown.ConflictErr:
	case q.hasSecrets():
		message += " failed, with a message that may quote a secret"
	default:
		message = fault.Message
	}
	return fileAndLine(fault.Location) + ": " + message
}

// excepted reports whether the package's exception rule turns a check off, as `exception contains ["suffix"]` does.
func (q *querier) excepted(ctx context.Context, c check) (bool, error) {
	exceptions, err := q.value(ctx, c.exceptions)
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
