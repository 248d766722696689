package catalog

import (
	"context"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Users lists what depends on a catalog record, each as a phrase such as `the deployment "billing"`. The list is only
// for an error message, so it may stop after the first few.
type Users func(ctx context.Context, tenant, kind, name string) ([]string, error)

// RequireUnused returns an error if anything depends on the record, which must then not be deleted.
func (u Users) RequireUnused(ctx context.Context, tenant, kind, name string) error {
	users, err := u(ctx, tenant, kind, name)
	if err != nil || len(users) == 0 {
		return err
	}
	return problem.New(problem.Conflict, "in_use",
		"The %s %q is used by %s. Change or delete that first.", kind, name, strings.Join(users, ", "))
}

// AsFieldError reports a missing record as a fault in the request field that refers to it. A "not found" status would
// wrongly suggest that the route does not exist. Other errors are returned unchanged.
func AsFieldError(field string, err error) error {
	if problem.Is(err, problem.NotFound) {
		return problem.InField(field, "%s", err)
	}
	return err
}
