package module

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// Resolver runs the resolutions of versions.
type Resolver interface {
	// StartResolution dispatches a job, whose outcome is then reported to [Service.FinishResolution].
	StartResolution(ctx context.Context, tenant string, job ResolveJob) (dispatch.Run, error)
}

// Runners picks the runner of a resolution.
type Runners interface {
	Choose(ctx context.Context, caller access.Caller, named, tenantDefault string) (dispatch.Runner, error)
}

// ResolveJob is what a runner needs to resolve a version.
type ResolveJob struct {
	Release
	Repository source.Repository
	Resolution ResolutionSummary
}

// ResolveRequest says how a version is to be resolved.
type ResolveRequest struct {
	LockFile string `json:"lock_file,omitempty" maxLength:"1000000" doc:"The text of a .terraform.lock.hcl. It decides the providers that it has, in place of a committed one."`
	Runner   string `json:"runner,omitempty" doc:"The tenant's default, or your only one, if absent."`
}

// checkRequest returns the supplied locks. It comes before anything is stored.
func (s *Service) checkRequest(ctx context.Context, caller access.Caller, r ResolveRequest) ([]tfconfig.Lock, error) {
	if r.Runner != "" {
		if _, err := s.chooseRunner(ctx, caller, r.Runner); err != nil {
			return nil, err
		}
	}
	locks, faults := tfconfig.ParseLocks(tfconfig.LockFile, []byte(r.LockFile))
	if len(faults) > 0 {
		return nil, problem.InField("lock_file", "%s: %s", faults[0].At, faults[0].Message)
	}
	if r.LockFile != "" && len(locks) == 0 {
		return nil, problem.InField("lock_file", "this locks no provider; give the text of a %s", tfconfig.LockFile)
	}
	return locks, nil
}

func (s *Service) chooseRunner(ctx context.Context, caller access.Caller, named string) (dispatch.Runner, error) {
	settings, err := s.tenants.Lookup(ctx, caller.Tenant)
	if err != nil {
		return dispatch.Runner{}, err
	}
	runner, err := s.runners.Choose(ctx, caller, named, settings.DefaultRunner)
	if err != nil {
		return dispatch.Runner{}, err
	}
	_, err = s.connections.Use(ctx, caller.Tenant, runner.Connection, connection.Use{})
	if refusal, refused := problem.As(err); refused {
		err = problem.InField("runner", "%q cannot resolve it. %s", runner.Name, strings.TrimSuffix(refusal.Detail, "."))
	}
	return runner, err
}

// ResolveVersion resolves a version again. For one that is approved, that is a proposal: deployments can move to it
// once a module owner has approved it. It takes the newest providers and modules that the code allows, unless a lock
// file is supplied or a pending version's last try has failed.
func (s *Service) ResolveVersion(
	ctx context.Context, caller access.Caller, name, version string, request ResolveRequest,
) (Version, error) {
	m, err := s.owned(ctx, caller, name)
	if err != nil {
		return Version{}, err
	}
	supplied, err := s.checkRequest(ctx, caller, request)
	if err != nil {
		return Version{}, err
	}
	r, err := s.record(ctx, caller.Tenant, name, version)
	if err != nil {
		return Version{}, err
	}
	v, _, err := s.version(ctx, caller.Tenant, r, r.current())
	if err != nil {
		return Version{}, err
	}
	var start resolution.Resolution
	if len(supplied) > 0 || !v.Resolution.complete() {
		start = v.Resolution.startWith(supplied)
	}
	r, err = s.resolve(ctx, caller, m, r, start, request.Runner)
	if err != nil {
		return Version{}, err
	}
	return s.reviewed(ctx, caller.Tenant, r)
}

// resolveAdded gives a version that was just added its first resolution, unless its committed lock file is all that
// it needs, or no resolution could make it fit for approval.
func (s *Service) resolveAdded(
	ctx context.Context, caller access.Caller, m Module, r record, supplied []tfconfig.Lock, runner string,
) (record, error) {
	if r.Status != Pending {
		return r, nil
	}
	v, c, err := s.version(ctx, caller.Tenant, r, r.first())
	if err != nil {
		return record{}, err
	}
	worthTrying := v.Resolution.Status == ResolutionFailed && len(c.Blockers) == 0
	if len(supplied) == 0 && !worthTrying {
		return r, nil
	}
	return s.resolve(ctx, caller, m, r, v.Resolution.startWith(supplied), runner)
}

// startWith returns what a new resolution starts from if it is to keep this one, but for any supplied locks.
func (r Resolution) startWith(supplied []tfconfig.Lock) resolution.Resolution {
	start := r.Resolution
	if len(supplied) > 0 {
		start.Providers = providersOf(supplied)
	}
	return start
}

// resolve records a resolution, and has a runner complete it if need be.
func (s *Service) resolve(
	ctx context.Context, caller access.Caller, m Module, r record, start resolution.Resolution, runner string,
) (record, error) {
	next, err := s.draftResolution(ctx, caller, r, start, runner)
	if err != nil {
		return record{}, err
	}
	again := !r.justAdded
	r, err = s.change(ctx, caller.Tenant, r.key(), func(tx *evidence.Tx, r *record) error {
		if r.Status == Revoked {
			return problem.New(problem.Conflict, "wrong_status", "Module %s is revoked. Add a new version instead.", r.Release)
		}
		next.Request = Decision{By: caller.Actor(), At: tx.Now}
		next = r.propose(next)
		r.ResolvedAgain = r.ResolvedAgain || again && r.Status == Pending
		r.put(tx, caller.Actor(), "resolution_requested")
		return nil
	})
	if err != nil || next.Status != Resolving {
		return r, err
	}
	job := ResolveJob{Release: r.Release, Repository: m.Repository, Resolution: next}
	run, failure := s.Resolver.StartResolution(ctx, caller.Tenant, job)
	return s.changeResolving(ctx, caller.Tenant, r.key(), next.Number, func(summary *ResolutionSummary) {
		summary.Run = run
		if failure != nil {
			slog.ErrorContext(ctx, "starting a resolution failed", "module", r.String(), "error", failure)
			summary.Status, summary.Message = ResolutionFailed, "Plangate could not start it; the service's log says why."
		}
	})
}

// draftResolution decides whether a resolution is complete as it starts, and otherwise where it runs.
func (s *Service) draftResolution(
	ctx context.Context, caller access.Caller, r record, start resolution.Resolution, named string,
) (next ResolutionSummary, err error) {
	next.Digest, err = s.artifacts.SaveResolution(ctx, caller.Tenant, start)
	if err != nil {
		return next, err
	}
	c, err := s.storedContents(ctx, caller.Tenant, r)
	if err != nil {
		return next, err
	}
	// Remote calls count as unresolved, because only a runner can tell whether the providers serve those modules.
	blockers, engine, err := s.blockers(ctx, caller.Tenant, r, c.with(resolution.Resolution{Providers: start.Providers}))
	if err != nil {
		return next, err
	}
	if !needsRunner(blockers) {
		next.Status = Resolved
		return next, nil
	}
	runner, err := s.chooseRunner(ctx, caller, named)
	if refusal, refused := problem.As(err); refused && len(refusal.Fields) > 0 {
		// The version, and any lock file that came with it, is kept for another try.
		next.Status, next.Message = ResolutionFailed, "No runner was chosen: "+refusal.Fields[0].Message+"."
		return next, nil
	}
	next.Status, next.Engine, next.Runner = Resolving, engine, runner.Name
	return next, err
}

// FinishResolution takes the outcome of a [ResolveJob]: what was resolved, or why nothing was. It can be repeated.
func (s *Service) FinishResolution(
	ctx context.Context, tenant string, pin Pin, number int, run dispatch.Run, resolved resolution.Resolution,
	failure string,
) error {
	r, err := s.record(ctx, tenant, pin.Module, pin.Version)
	if err != nil {
		return err
	}
	asked := r.resolving(number)
	if asked == nil {
		return nil
	}
	outcome, err := s.artifacts.Resolution(ctx, tenant, asked.Digest)
	if err != nil {
		return err
	}
	if failure == "" {
		outcome, failure = reconcile(outcome, resolved)
	}
	digest, err := s.artifacts.SaveResolution(ctx, tenant, outcome)
	if err != nil {
		return err
	}
	_, err = s.changeResolving(ctx, tenant, r.key(), number, func(summary *ResolutionSummary) {
		summary.Status, summary.Message, summary.Digest, summary.Run = Resolved, failure, digest, run
		if failure != "" {
			summary.Status = ResolutionFailed
		}
	})
	return err
}

// reconcile returns what a runner has resolved, provided that it has kept the locked versions. A runner leaves one only
// if a remote module rules it out. That is a failure, which comes with what the next try is to start from.
func reconcile(start, resolved resolution.Resolution) (_ resolution.Resolution, failure string) {
	var kept []resolution.Provider
	var moved []string
	for _, locked := range start.Providers {
		chosen, needed := find(resolved.Providers, func(p resolution.Provider) bool { return p.Name() == locked.Name() })
		lockedToo := func(p resolution.Provider) bool { return p.Name() == chosen.Name() && p.Version == chosen.Version }
		if !needed || slices.ContainsFunc(start.Providers, lockedToo) {
			kept = append(kept, locked)
		} else {
			moved = append(moved, fmt.Sprintf("%s %s in place of %s", chosen.Name(), chosen.Version, locked.Version))
		}
	}
	if len(moved) > 0 {
		start.Providers = kept
		return start, fmt.Sprintf("A module that it calls rules out what the lock file has. "+
			"Supply another lock file, or resolve it again to take %s.", strings.Join(unique(moved), " and "))
	}
	resolved.Providers = withOtherEngine(resolved.Providers, start.Providers)
	return resolved, ""
}

// withOtherEngine keeps the checksums that a lock file has for the other engine's builds of the resolved versions.
func withOtherEngine(resolved, locked []resolution.Provider) []resolution.Provider {
	for _, l := range locked {
		same := func(p resolution.Provider) bool { return p.Source == l.Source }
		twin := func(p resolution.Provider) bool { return p.Name() == l.Name() && p.Version == l.Version }
		if !slices.ContainsFunc(resolved, same) && slices.ContainsFunc(resolved, twin) {
			resolved = append(resolved, l)
		}
	}
	return resolved
}

// changeResolving changes a resolution, unless it has ended or another has taken its place.
func (s *Service) changeResolving(
	ctx context.Context, tenant, key string, number int, change func(*ResolutionSummary),
) (record, error) {
	return s.change(ctx, tenant, key, func(tx *evidence.Tx, r *record) error {
		summary := r.resolving(number)
		if summary == nil {
			return nil
		}
		change(summary)
		if summary.Status == Resolving {
			tx.Put(r.key(), r)
		} else {
			r.put(tx, evidence.System(), "resolution_"+string(summary.Status))
		}
		return nil
	})
}
