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
	// callerRow lists, by the version that they call, the versions that were approved with such a call.
	callerRow = "module-caller"
	// maxCalls keeps those rows within the batch of an approval.
	maxCalls = 50
)

// Pin names one version of a module in the library.
type Pin struct {
	Module  string `json:"module"`
	Version string `json:"version" example:"1.2.0"`
}

// registryCall is a call of one version of a module in some registry.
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

// libraryCalls returns the calls into the registry of an address: those at an exact version, and those resolved since.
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

// unresolvedCalls returns a blocker for each call whose code nothing has pinned yet. A version of the library is pinned
// by its number.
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

// called returns the usable versions that calls name, and a blocker for each other call. Since a version is approved
// only after those that it calls, the calls among approved versions never go round.
func (s *Service) called(ctx context.Context, tenant string, calls []registryCall) ([]Version, []Blocker, error) {
	var versions []Version
	var blockers []Blocker
	for _, call := range calls[:min(len(calls), maxCalls)] {
		r, err := s.record(ctx, tenant, call.Module, call.Version)
		if err != nil && !problem.Is(err, problem.NotFound) {
			return nil, nil, err
		}
		if r.Status != Approved && r.Status != Deprecated {
			blockers = append(blockers, Blocker{
				Code: "module_source", Fix: "Have that version approved first, or call another.",
				Message: fmt.Sprintf("%s: the module calls %q %s of this library, which is %s.",
					call.At, call.Module, call.Version, cmp.Or(r.Status, "not there")),
			})
			continue
		}
		if call.Dir != "" {
			if err := s.checkDirectory(ctx, tenant, r, call.Dir); problem.Code(err) == "part_not_approved" {
				blockers = append(blockers,
					Blocker{Code: "module_source", Message: call.At + ": " + err.Error(), Fix: "Or call the module itself."})
			} else if err != nil {
				return nil, nil, err
			}
		}
		v, _, err := s.version(ctx, tenant, r, r.first())
		if err != nil {
			return nil, nil, err
		}
		versions = append(versions, v)
	}
	if len(calls) > maxCalls {
		blockers = append(blockers, Blocker{
			Code: "module_source", Fix: "Split it up.",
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
