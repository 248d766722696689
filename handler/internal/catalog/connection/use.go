package connection

import (
	"context"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// Purpose says what a connection is about to be used for.
type Purpose int

// The purposes.
const (
	// ToSignIn means that the connection's credential will be used.
	ToSignIn Purpose = iota
	// ToLink means that the connection is only being named in a definition. That is allowed while it is disabled.
	ToLink
	// ToTest means that the connection is being diagnosed. A test belongs to no environment, and reports a disabled
	// connection itself.
	ToTest
)

// Use describes who wants to use a connection, where and for what.
type Use struct {
	// By is the caller who needs permission to use the connection, or nil if nobody does. A webhook or a task uses a
	// connection that an editor was already allowed to link, and anyone who may use a runner may use its connection.
	By *access.Caller
	// Environment is empty if the use serves all environments, as the module library does.
	Environment string
	Purpose     Purpose
}

// Allow returns an error if the connection's policy forbids the use. Every use of every kind of connection is checked
// here.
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
	return c.requireEnabled()
}

// Use returns a connection if its policy allows the use. An empty name returns the zero Connection, because a public
// repository or a local runner needs none.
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
