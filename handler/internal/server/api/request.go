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

// The parts of requests. They are exported because huma reads only exported embedded structs.
type (
	// Named is the name in a path.
	Named struct {
		Name string `path:"name" maxLength:"200"`
	}
	// Conditional is the edition that an update is based on.
	Conditional struct {
		IfMatch string `header:"If-Match" doc:"The ETag that was read. The change is refused with 412 if there has been another since."`
		edition catalog.Edition
	}
	// Streamed is a body that a service reads by itself.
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

// handler is what a route does.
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

// collection is a service of named records, made from an N and updated with a U.
type collection[T, N, U any] interface {
	List(context.Context, access.Caller, store.Paging) (store.Page[T], error)
	Create(context.Context, access.Caller, N) (T, error)
	Get(context.Context, access.Caller, string) (T, error)
	Update(context.Context, access.Caller, string, catalog.Edition, U) (T, error)
	Delete(context.Context, access.Caller, string, catalog.Edition) error
}

// mountCollection adds the five usual routes of a noun, which is in the singular with its article.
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
