package module

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

const (
	// callerRow is the kind of row that records that one approved version calls another. The rows are keyed by the
	// called version, so that its callers can be listed.
	callerRow = "module-caller"
	// maxCalls limits a version's calls to the library, so that all of its caller rows fit in the transaction that
	// approves it.
	maxCalls = 50
)

// Pin names one version of a module in the library.
type Pin struct {
	Module  string `json:"module"`
	Version string `json:"version" example:"1.2.0"`
}

// registryCall is a module block that calls an exact version of a module in any registry.
type registryCall struct {
	Host string `json:"host"`
	Pin
	Dir string `json:"directory,omitempty"`
	At  string `json:"at"`
}

func (s *survey) registryCalls() []registryCall {
	var calls []registryCall
	for _, call := range s.Remote {
		host, name, isRegistry := call.Registry()
		if version, isExact := call.ExactVersion(); isRegistry && isExact {
			calls = append(calls, registryCall{
				Host: host, Pin: Pin{Module: name, Version: version}, Dir: call.Subdirectory(), At: call.At,
			})
		}
	}
	return calls
}

// libraryCalls returns the module's calls to this service's registry, whose host is taken from address. They are the
// calls that name an exact version, and the version ranges that the resolution has pinned.
func (c contents) libraryCalls(address string) []registryCall {
	host, _, _ := strings.Cut(address, "/")
	calls := slices.DeleteFunc(slices.Clone(c.RegistryCalls), func(call registryCall) bool { return call.Host != host })
	for _, m := range c.resolved.Modules {
		pin := Pin{Module: m.Library, Version: m.Version}
		if m.Library != "" && !slices.ContainsFunc(calls, func(call registryCall) bool { return call.Pin == pin }) {
			calls = append(calls, registryCall{Host: host, Pin: pin, At: "module " + m.Call})
		}
	}
	return calls
}

func (c contents) remoteCalls() []Code {
	return slices.DeleteFunc(slices.Clone(c.RunsCode), func(code Code) bool { return code.Kind != remoteModule })
}

// unresolvedCalls returns a blocker for each remote module call that is not pinned yet. A call to an exact version in
// the library counts as pinned, because a version never changes.
func (c contents) unresolvedCalls(address string) (blockers []Blocker) {
	if len(c.resolved.Modules) > 0 {
		return nil
	}
	exact := c.libraryCalls(address)
	for _, remote := range c.remoteCalls() {
		if !slices.ContainsFunc(exact, func(call registryCall) bool { return call.At == remote.At }) {
			blockers = append(blockers, Blocker{
				Code: "module_source", Fix: resolveFix, resolvable: true,
				Message: fmt.Sprintf("%s: the call of %s is not resolved.", remote.At, remote.Name),
			})
		}
	}
	return blockers
}

// calledVersions returns the called versions that may be used, and a blocker for each call that may not. A version can
// be approved only after the versions that it calls, so calls among approved versions never form a cycle.
func (s *Service) calledVersions(
	ctx context.Context, tenant string, calls []registryCall,
) ([]Version, []Blocker, error) {
	var versions []Version
	var blockers []Blocker
	for _, call := range calls[:min(len(calls), maxCalls)] {
		rec, err := s.record(ctx, tenant, call.Module, call.Version)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return nil, nil, err
		}
		if !rec.usable() {
			blockers = append(blockers, Blocker{
				Code: "module_source", Fix: "Have that version approved first, or call another.",
				Message: fmt.Sprintf("%s: the module calls %q %s of this library, which is %s.",
					call.At, call.Module, call.Version, cmp.Or(rec.Status, "not there")),
			})
			continue
		}
		if call.Dir != "" {
			err := s.checkDirectory(ctx, tenant, rec, call.Dir)
			if problem.Code(err) == "part_not_approved" {
				blockers = append(blockers,
					Blocker{Code: "module_source", Message: call.At + ": " + err.Error(), Fix: "Or call the module itself."})
			} else if err != nil {
				return nil, nil, err
			}
		}
		v, _, err := s.version(ctx, tenant, rec, rec.first())
		if err != nil {
			return nil, nil, err
		}
		versions = append(versions, v)
	}
	if len(calls) > maxCalls {
		blockers = append(blockers, Blocker{
			Code: "module_source", Fix: "Split it into smaller modules.",
			Message: fmt.Sprintf("The module has more than %d calls of this library.", maxCalls),
		})
	}
	return versions, blockers, nil
}

func callerKey(called, caller Pin) string {
	return store.Key(callerRow, called.Module, called.Version, caller.Module, caller.Version)
}

func (s *Service) callers(ctx context.Context, tenant string, r Release) ([]Pin, error) {
	return store.LoadAll[Pin](ctx, s.ledger.Table(), catalog.Partition(tenant),
		store.Range{Prefix: store.Prefix(callerRow, r.Module, r.Version)})
}
