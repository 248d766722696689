package api

import (
	"context"
	"io"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// These types are embedded in requests. They are exported because huma ignores embedded structs that are not.
type (
	// Named is the name in a path.
	Named struct {
		Name string `path:"name" maxLength:"200"`
	}
	// Conditional holds the If-Match header, which names the edition of the record that an update is based on.
	Conditional struct {
		IfMatch string `header:"If-Match" doc:"The ETag that you read. The request gets 412 if the record has changed since."`
		edition catalog.Edition
	}
	// Streamed is a body that huma does not decode. The service reads it as a stream.
	Streamed struct {
		body io.Reader
	}
)

// Resolve implements [huma.Resolver].
func (c *Conditional) Resolve(huma.Context) []error {
	if c.IfMatch == "" || c.IfMatch == "*" {
		return nil
	}
	n, err := strconv.Atoi(strings.Trim(strings.TrimPrefix(c.IfMatch, "W/"), `"`))
	c.edition = catalog.Edition(n)
	if err != nil || n < 1 {
		return []error{&huma.ErrorDetail{Location: "header.If-Match", Message: `give the ETag of what you read, such as "3"`}}
	}
	return nil
}

// Resolve implements [huma.Resolver].
func (s *Streamed) Resolve(ctx huma.Context) []error {
	s.body = ctx.BodyReader()
	return nil
}

// The shapes of requests that many routes share.
type (
	listRequest      struct{ store.Paging }
	namedListRequest struct {
		Named
		store.Paging
	}
	createRequest[T any] struct{ Body T }
	actionRequest[T any] struct {
		Named
		Body T
	}
	updateRequest[T any] struct {
		Named
		Conditional
		Body T
	}
	deleteRequest struct {
		Named
		Conditional
	}
)

// handler serves one route for an authenticated caller.
type handler[I, O any] = func(context.Context, access.Caller, *I) (O, error)

// The adapters below turn the usual shapes of service method into handlers.

func listing[T any](list func(context.Context, access.Caller, store.Paging) (T, error)) handler[listRequest, T] {
	return func(ctx context.Context, c access.Caller, in *listRequest) (T, error) { return list(ctx, c, in.Paging) }
}

func listingOf[T any](
	list func(context.Context, access.Caller, string, store.Paging) (T, error),
) handler[namedListRequest, T] {
	return func(ctx context.Context, c access.Caller, in *namedListRequest) (T, error) {
		return list(ctx, c, in.Name, in.Paging)
	}
}

func getting[T any](get func(context.Context, access.Caller, string) (T, error)) handler[Named, T] {
	return func(ctx context.Context, c access.Caller, in *Named) (T, error) { return get(ctx, c, in.Name) }
}

func creating[B, T any](
	create func(context.Context, access.Caller, B) (T, error),
) handler[createRequest[B], T] {
	return func(ctx context.Context, c access.Caller, in *createRequest[B]) (T, error) {
		return create(ctx, c, in.Body)
	}
}

func acting[B, T any](
	act func(context.Context, access.Caller, string, B) (T, error),
) handler[actionRequest[B], T] {
	return func(ctx context.Context, c access.Caller, in *actionRequest[B]) (T, error) {
		return act(ctx, c, in.Name, in.Body)
	}
}

func updating[B, T any](
	update func(context.Context, access.Caller, string, catalog.Edition, B) (T, error),
) handler[updateRequest[B], T] {
	return func(ctx context.Context, c access.Caller, in *updateRequest[B]) (T, error) {
		return update(ctx, c, in.Name, in.edition, in.Body)
	}
}

func deleting(
	remove func(context.Context, access.Caller, string, catalog.Edition) error,
) func(context.Context, access.Caller, *deleteRequest) error {
	return func(ctx context.Context, c access.Caller, in *deleteRequest) error {
		return remove(ctx, c, in.Name, in.edition)
	}
}

// collection is a service that manages named records of type T. N is the request that creates a record, and U is the
// request that updates one.
type collection[T, N, U any] interface {
	List(context.Context, access.Caller, store.Paging) (store.Page[T], error)
	Create(context.Context, access.Caller, N) (T, error)
	Get(context.Context, access.Caller, string) (T, error)
	Update(context.Context, access.Caller, string, catalog.Edition, U) (T, error)
	Delete(context.Context, access.Caller, string, catalog.Edition) error
}

// mountCollection adds the routes that list, create, get, update and delete one kind of record. withArticle names the
// kind, as in "a runner".
func mountCollection[T, N, U any](r *Router, withArticle string, service collection[T, N, U], maxBody int64) {
	_, noun, _ := strings.Cut(withArticle, " ")
	slug := strings.ReplaceAll(noun, " ", "-")
	all, one := " /"+slug+"s", " /"+slug+"s/{name}"
	handle(r, at("GET"+all, "list-"+slug+"s", "List "+noun+"s"), listing(service.List))
	handle(r, at("POST"+all, "create-"+slug, "Create "+withArticle).creates().upTo(maxBody), creating(service.Create))
	handle(r, at("GET"+one, "get-"+slug, "Get "+withArticle), getting(service.Get))
	handle(r, at("PUT"+one, "update-"+slug, "Update "+withArticle), updating(service.Update))
	handleEmpty(r, at("DELETE"+one, "delete-"+slug, "Delete "+withArticle), deleting(service.Delete))
}
