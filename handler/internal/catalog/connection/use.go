package connection

import (
	"context"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// Purpose is what a connection is wanted for.
type Purpose int

// The purposes.
const (
	// ToSignIn has the connection act.
	ToSignIn Purpose = iota
	// ToLink only names it in a definition, which can be edited while it is disabled.
	ToLink
	// ToTest reads nothing for any environment, and reports a disabled connection as its first step.
	ToTest
)

// Use is one use of a connection.
type Use struct {
	// By is nil if nobody's own right is needed: a webhook or a timer uses what an editor was allowed to link, and a
	// runner lends its connection to whoever may use the runner.
	By *access.Caller
	// Environment is empty for what serves all environments, as the module library does.
	Environment string
	Purpose     Purpose
}

// Allow refuses a use that the connection's policy forbids. Every use of every kind of connection is checked here.
func (c Connection) Allow(use Use) error {
	if use.By != nil {
		if err := c.UsableBy.Require(*use.By, Noun, c.Name); err != nil {
			return err
		}
	}
	if use.Purpose == ToTest {
		return nil
	}
	if use.Environment == "" && len(c.Environments) > 0 {
		return problem.New(problem.Forbidden, "wrong_environment", "The connection %q is limited to %s, and the module "+
			"library serves every environment. Ask an admin to remove the limit, or to give the library another connection.",
			c.Name, strings.Join(c.Environments, ", "))
	}
	if err := catalog.RequireAllowedIn(use.Environment, c.Environments, Noun, c.Name); err != nil {
		return err
	}
	if use.Purpose == ToLink {
		return nil
	}
	return c.enabled()
}

// Use returns a connection if its policy allows a use. An empty name, as a public repository or a local runner has,
// stands for no connection.
func (s *Service) Use(ctx context.Context, tenant, name string, use Use) (Connection, error) {
	if name == "" {
		return Connection{}, nil
	}
	c, err := s.Lookup(ctx, tenant, name)
	if err != nil {
		return Connection{}, err
	}
	return c, c.Allow(use)
}
