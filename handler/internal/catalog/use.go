package catalog

import (
	"context"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Users lists what depends on a record of the catalog, each as a phrase such as `the deployment "billing"`. It may
// stop after the first few.
type Users func(ctx context.Context, tenant, kind, name string) ([]string, error)

// RequireUnused refuses to let a record go while something depends on it.
func (u Users) RequireUnused(ctx context.Context, tenant, kind, name string) error {
	users, err := u(ctx, tenant, kind, name)
	if err != nil || len(users) == 0 {
		return err
	}
	return problem.New(problem.Conflict, "in_use",
		"The %s %q is used by %s. Change or delete that first.", kind, name, strings.Join(users, ", "))
}

// Referred turns the absence of a record that a request refers to into a fault of the referring field, since the
// route itself was found. Other errors pass unchanged.
func Referred(field string, err error) error {
	if problem.Is(err, problem.NotFound) {
		return problem.InField(field, "%s", err)
	}
	return err
}
