package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/token"
	"github.com/plangate/plangate/handler/internal/server"
)

const (
	personScheme = "bearer"
	runnerScheme = "workload"
	// maxBody is the size of the largest request, except where a route says otherwise.
	maxBody = 1 << 20
)

// Router adds routes that share one OpenAPI document and one way to authenticate.
type Router struct {
	server.Services
	authenticator server.Authenticator
	api           huma.API
	limiter       *server.Limiter
}

// route describes one route.
type route struct {
	pattern, id, summary string
	// status is the status of a successful response, if that is not 200.
	status  int
	maxBody int64
	// body documents the body of a POST that the handler reads by itself.
	body *huma.RequestBody
}

// at describes a route. The pattern is a method and a path below /api. The id is the OpenAPI operation id, which must
// never change.
func at(pattern, id, summary string) route { return route{pattern: pattern, id: id, summary: summary} }

func (rt route) creates() route {
	rt.status = http.StatusCreated
	return rt
}

func (rt route) upTo(maxBody int64) route {
	rt.maxBody = maxBody
	return rt
}

func (rt route) streams(body *huma.RequestBody) route {
	rt.body = body
	return rt
}

func (rt route) operation(scheme string) huma.Operation {
	method, path, _ := strings.Cut(rt.pattern, " ")
	tag, _, _ := strings.Cut(path[1:], "/")
	return huma.Operation{
		Method: method, Path: "/api" + path, OperationID: rt.id, Summary: rt.summary, Tags: []string{tag},
		DefaultStatus: rt.status, MaxBodyBytes: cmp.Or(rt.maxBody, maxBody),
		// [Bounded] sets the deadlines, so huma must not.
		BodyReadTimeout: -1,
		Security:        []map[string][]string{{scheme: {}}},
	}
}

// add registers a handler whose errors become problems.
func add[I, O any](r *Router, rt route, op huma.Operation, call func(context.Context, *I) (*O, error)) {
	huma.Register(r.api, op, func(ctx context.Context, in *I) (*O, error) {
		out, err := call(ctx, in)
		if err != nil {
			return nil, toProblem(ctx, err)
		}
		return out, nil
	})
	if rt.body != nil {
		// huma reads every body that it knows about into memory. A streamed body is therefore documented only after the
		// route is registered, and on a copy of the operation.
		documented := *r.api.OpenAPI().Paths[op.Path].Post
		documented.RequestBody = rt.body
		r.api.OpenAPI().Paths[op.Path].Post = &documented
	}
}

type callerKey struct{}

// authenticate is the middleware that identifies the caller, before the body is read. Every route that is added by
// handle or handleEmpty uses it.
func (r *Router) authenticate(ctx huma.Context, next func(huma.Context)) {
	request, w := humago.Unwrap(ctx)
	caller, err := r.Caller(ctx.Context(), bearer(request.Header.Get("Authorization")))
	if err != nil {
		WriteError(w, request, err)
		return
	}
	// JSON is the only format, and curl labels every body as a form by default.
	request.Header.Set("Content-Type", "application/json")
	caller.Listener = func(warning string) error {
		if request.Header.Get("Plangate-Warnings") == "stop" {
			return access.Stop(warning)
		}
		w.Header().Set("Plangate-Warning", warning)
		return nil
	}
	next(huma.WithValue(ctx, callerKey{}, caller))
}

// bufferBody is the middleware that reads a JSON body, and reserves the memory that huma needs to decode it.
func bufferBody(ctx huma.Context, next func(huma.Context)) {
	request, w := humago.Unwrap(ctx)
	limit := ctx.Operation().MaxBodyBytes
	body, err := memory.ReadAll(ctx.Context(), request.Body, limit)
	if errors.Is(err, memory.ErrTooLarge) {
		err = problem.New(problem.TooLarge, "too_large", "The body of this request is limited to %d MiB.", limit>>20)
	}
	if err == nil {
		err = memory.ReserveJSON(ctx.Context(), body, "")
	}
	if err != nil {
		WriteError(w, request, err)
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))
	next(ctx)
}

// Caller returns the owner of a bearer token, with the roles that they hold now. It refuses a caller who is past the
// rate limit.
func (r *Router) Caller(ctx context.Context, text string) (access.Caller, error) {
	caller, err := r.identify(ctx, text)
	if err != nil {
		return access.Caller{}, err
	}
	memory.SetOwner(ctx, memory.Owner{Tenant: caller.Tenant})
	return caller, nil
}

// identify counts the request against the rate limit before it reads the store.
func (r *Router) identify(ctx context.Context, text string) (access.Caller, error) {
	if text == "" {
		return access.Caller{}, problem.New(problem.Unauthenticated, "unauthenticated",
			"Send an access token in the header Authorization: Bearer TOKEN.")
	}
	if strings.HasPrefix(text, token.Prefix) {
		return r.limiter.CountAndVerify(text, func() (access.Caller, error) { return r.Tokens.Caller(ctx, text) })
	}
	identity, err := r.authenticator.Authenticate(ctx, text)
	if err != nil {
		return access.Caller{}, err
	}
	if err := r.limiter.Count(identity); err != nil {
		return access.Caller{}, err
	}
	return r.Access.SignIn(ctx, identity)
}

func bearer(authorization string) string {
	if scheme, text, _ := strings.Cut(authorization, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(text)
	}
	return ""
}

type reply[T any] struct {
	ETag string `header:"ETag" doc:"The value to send as If-Match, if the record can be updated."`
	Body T
}

// handle adds a route that needs a caller and answers with a body.
func handle[I, O any](r *Router, rt route, call func(context.Context, access.Caller, *I) (O, error)) {
	register(r, rt, func(ctx context.Context, caller access.Caller, in *I) (*reply[O], error) {
		body, err := call(ctx, caller, in)
		out := &reply[O]{Body: body}
		if tagged, ok := any(body).(interface{ ETag() catalog.Edition }); ok && err == nil {
			out.ETag = `"` + strconv.Itoa(int(tagged.ETag())) + `"`
		}
		return out, err
	})
}

// handleEmpty adds a route that needs a caller and answers with 204.
func handleEmpty[I any](r *Router, rt route, call func(context.Context, access.Caller, *I) error) {
	register(r, rt, func(ctx context.Context, caller access.Caller, in *I) (*struct{}, error) {
		return &struct{}{}, call(ctx, caller, in)
	})
}

func register[I, O any](r *Router, rt route, call func(context.Context, access.Caller, *I) (*O, error)) {
	op := rt.operation(personScheme)
	op.Middlewares = huma.Middlewares{r.authenticate}
	if _, decoded := reflect.TypeFor[I]().FieldByName("Body"); decoded {
		op.Middlewares = append(op.Middlewares, bufferBody)
	}
	add(r, rt, op, func(ctx context.Context, in *I) (*O, error) {
		// Without a caller this is the zero value, which holds no role.
		caller, _ := ctx.Value(callerKey{}).(access.Caller)
		out, err := call(ctx, caller, in)
		hasNoRole := caller.RequireMember() != nil
		if refusal, ok := problem.As(err); ok && refusal.Code == "forbidden" && hasNoRole {
			if admins, _ := r.Access.Admins(ctx, caller.Tenant); len(admins) > 0 {
				refusal.Detail += " Its admins include " + strings.Join(admins, ", ") + "."
			}
		}
		return out, err
	})
}
