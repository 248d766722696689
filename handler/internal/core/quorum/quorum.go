// Package quorum warns before an act that would leave a deployment or an environment with too few approvers, as when
// the only approver is about to become an author. It only warns, and decides no grant.
package quorum

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/facts"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/pin"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// maxForeseen is how many users of a connection or a variable set are looked at, so that a change to it stays quick.
const maxForeseen = 200

// Service gives the warnings.
type Service struct {
	Records      *deployment.Records
	Access       *access.Service
	Environments *environment.Service
	Facts        *facts.Reader
	Pinner       *pin.Pinner
}

// forecast looks at one caller's act, and reads what its deployments share once.
type forecast struct {
	*Service
	caller access.Caller
	roster func() (access.Roster, error)
	gates  map[string]environment.Gates
}

func (s *Service) newForecast(ctx context.Context, caller access.Caller) forecast {
	roster := sync.OnceValues(func() (access.Roster, error) { return s.Access.Roster(ctx, caller.Tenant) })
	return forecast{Service: s, caller: caller, roster: roster, gates: map[string]environment.Gates{}}
}

// shortfall returns how many more approvers a deployment's next plan would need than it has, given further authors.
func (f forecast) shortfall(ctx context.Context, user deployment.WithContent, further ...gate.Authorship) (int, error) {
	d := user.Record
	gates, known := f.gates[d.Environment]
	if !known {
		e, err := f.Environments.Lookup(ctx, d.Tenant, d.Environment)
		if err != nil {
			return 0, err
		}
		gates, f.gates[d.Environment] = e.Gates, e.Gates
	}
	if gates.Approvals == 0 || gates.AuthorsMayApprove {
		return 0, nil
	}
	pinned, err := f.Pinner.Foresee(ctx, d, user.Content)
	if err != nil && !problem.IsRefusal(err) {
		return 0, err
	}
	authors, err := f.Facts.Authors(ctx, d, &gate.ReviewRecord{Initiators: further, Indirect: pinned.Indirect})
	if err != nil {
		return 0, err
	}
	roster, err := f.roster()
	return max(0, gates.Approvals-roster.Count(func(c access.Caller) bool {
		return gate.MayApprove(c, gates, d.Scopes()...) &&
			!slices.ContainsFunc(authors, func(a gate.Author) bool { return c.Is(a.User) })
	})), err
}

// compare warns if a deployment is shorter of approvers after an act than before, and reports whether it is. Before is
// the zero value for a new deployment.
func (f forecast) compare(
	ctx context.Context, before, after deployment.WithContent, further ...gate.Authorship,
) (bool, error) {
	short, err := f.shortfall(ctx, after, further...)
	if err != nil || short == 0 {
		return false, err
	}
	if before.Record.ID == "" {
		before.Record = deployment.Record{Summary: after.Record.Summary, Tenant: after.Record.Tenant}
	}
	if was, err := f.shortfall(ctx, before); err != nil || was >= short {
		return false, err
	}
	d := after.Record
	needed := f.gates[d.Environment].Approvals
	return true, f.caller.Warn("This leaves %s too few approvers: %s needs %s, and of those who have signed in, %d could "+
		"approve and would be no author. Leave it to someone who does not approve, or add an approver. An admin can lift "+
		"another person's indirect authorship, but not an edit.",
		d.Name, d.Environment, wording.Count(needed, "approval"), needed-short)
}

// costsAnApprover reports whether making the caller an author could bar someone who might otherwise approve.
func costsAnApprover(caller access.Caller, d deployment.Record) bool {
	return caller.TokenMaker.ID != "" || !caller.Service && caller.Has(access.Approver, d.Scopes()...)
}

// WarnOfEdit is the [access.Warning] of a deployment's edits. Most need no reading to see that they bar nobody new.
func (s *Service) WarnOfEdit(ctx context.Context, caller access.Caller, edit deployment.Edit) error {
	before, after := edit.Before, edit.After
	barsMore := slices.ContainsFunc(after.Record.Authors(), func(e deployment.Editor) bool {
		known := slices.ContainsFunc(before.Record.Authors(),
			func(old deployment.Editor) bool { return old.Actor == e.Actor })
		return !known && (e.ID != caller.Subject || costsAnApprover(caller, after.Record))
	})
	if !barsMore && before.Record.Environment == after.Record.Environment &&
		maps.Equal(before.Content.ModuleVersions(), after.Content.ModuleVersions()) {
		return nil
	}
	_, err := s.newForecast(ctx, caller).compare(ctx, before, after)
	return err
}

// WarnOfAsking warns a caller who is about to ask for a plan, or an upgrade, of which that makes them an author.
func (s *Service) WarnOfAsking(ctx context.Context, caller access.Caller, records ...deployment.Record) error {
	f := s.newForecast(ctx, caller)
	for _, d := range records[:min(len(records), maxForeseen)] {
		if caller.Listener == nil || !costsAnApprover(caller, d) {
			continue
		}
		content, err := s.Records.Content(ctx, d, d.Pin())
		if err != nil {
			return err
		}
		user := deployment.WithContent{Record: d, Content: content}
		if warned, err := f.compare(ctx, user, user, gate.Authorship{Actor: caller.Actor()}); warned || err != nil {
			return err
		}
	}
	return nil
}

// WarnOfChange returns the [access.Warning] of a change to a named connection or variable set, which makes the caller
// an author of the deployments that use it.
func (s *Service) WarnOfChange(kind string) access.Warning[string] {
	return func(ctx context.Context, caller access.Caller, name string) error {
		users, err := s.Records.Using(ctx, caller.Tenant, kind, name, store.Paging{Limit: maxForeseen})
		f := s.newForecast(ctx, caller)
		for _, user := range users.Items {
			// The connection that reads a repository does not enter its plans.
			if source := user.Content.Source; kind == connection.Noun && source != nil && source.Repository.Connection == name {
				continue
			}
			if warned, err := f.compare(ctx, user, user, gate.Authorship{Actor: caller.Actor()}); warned || err != nil {
				return err
			}
		}
		return err
	}
}

// lacking returns how many approvers an environment is short of, even for a change that none of them has made.
func lacking(e environment.Environment, roster access.Roster) int {
	return max(0, e.Gates.Approvals-roster.Count(func(c access.Caller) bool {
		return gate.MayApprove(c, e.Gates, access.Environment(e.Name))
	}))
}

func warnOfEnvironment(caller access.Caller, e environment.Environment, short int) error {
	return caller.Warn("This leaves %s too few approvers: it needs %s, and of those who have signed in, %d could approve "+
		"every deployment there. First have someone with the approver role sign in.",
		e.Name, wording.Count(e.Gates.Approvals, "approval"), e.Gates.Approvals-short)
}

// WarnOfGates is the [access.Warning] of a change to an environment's gates.
func (s *Service) WarnOfGates(ctx context.Context, caller access.Caller, edit environment.Edit) error {
	roster, err := s.Access.Roster(ctx, caller.Tenant)
	if short := lacking(edit.After, roster); err == nil && short > lacking(edit.Before, roster) {
		return warnOfEnvironment(caller, edit.After, short)
	}
	return err
}

// WarnOfLoss is the [access.Warning] of revoking a grant and of disabling a user.
func (s *Service) WarnOfLoss(ctx context.Context, caller access.Caller, loss access.Loss) error {
	all, err := store.LoadEvery(func(paging store.Paging) (store.Page[environment.Environment], error) {
		return s.Environments.List(ctx, caller, paging)
	})
	for _, e := range all {
		short := lacking(e, loss.After)
		if short <= lacking(e, loss.Before) {
			continue
		}
		// Every tenant has the presets' environments, whether or not it uses them.
		users, err := s.Records.UsersOf(ctx, caller.Tenant, environment.Noun, e.Name)
		if err != nil {
			return err
		}
		if len(users) > 0 {
			return warnOfEnvironment(caller, e, short)
		}
	}
	return err
}
