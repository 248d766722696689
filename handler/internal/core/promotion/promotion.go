// Package promotion keeps a deployment to the versions that have been applied in the one that it is promoted from.
package promotion

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// maxComparedCommits is how many of the earlier deployment's latest commits a plan's commit is compared with.
const maxComparedCommits = 5

// Service judges and prepares promotions.
type Service struct {
	Operations  *operation.Store
	Deployments *deployment.Service
	Artifacts   artifact.Store
}

// earlier is the deployment that another is promoted from.
type earlier struct {
	deployment.Record
	// history has its latest applies, newest first.
	history []deployment.PastApply
}

func (s *Service) earlierOf(ctx context.Context, d deployment.Record) (from earlier, err error) {
	from.Record, err = s.Operations.Deployments.ByID(ctx, d.Tenant, d.PromoteFrom.ID)
	if err != nil {
		return from, err
	}
	from.history, err = s.Operations.Deployments.History(ctx, from.Record, 0, deployment.HistoryLength)
	if err != nil || from.Version.Operation != 0 {
		return from, err
	}
	// An apply that is stored in format 1 has no row in the history.
	last, err := s.Operations.LastVersion(ctx, from.Record)
	if last.Operation != 0 {
		from.history = append(from.history, deployment.PastApply{Version: last, Succeeded: true})
	}
	return from, err
}

// built returns the versions that the earlier deployment has applied successfully, newest first.
func (e earlier) built() (versions []deployment.Version) {
	for _, apply := range e.history {
		if apply.Built() && (len(versions) == 0 || !versions[len(versions)-1].Same(apply.Version)) {
			versions = append(versions, apply.Version)
		}
	}
	return versions
}

// Judge returns the earlier deployment's apply that had the version of a plan, or refuses the plan. It returns the zero
// value for a plan that keeps the version which its own deployment last applied, because that takes nothing new.
//
// It calls no outside system.
func (s *Service) Judge(
	ctx context.Context, d deployment.Record, planned *operation.Record,
) (deployment.Version, error) {
	wanted := planned.Version()
	own, err := s.Operations.LastVersion(ctx, d)
	if err != nil {
		return deployment.Version{}, err
	}
	if own.Operation != 0 && own.Commit == wanted.Commit {
		if lacking, err := s.lacking(ctx, d.Tenant, own, wanted); err != nil || lacking == "" {
			return deployment.Version{}, err
		}
	}
	from, err := s.earlierOf(ctx, d)
	if err != nil {
		return deployment.Version{}, err
	}
	var missing string
	for _, applied := range from.built() {
		isSameCode := planned.SameCodeFor == from.ID && slices.Contains(planned.SameCode, applied.Commit)
		if applied.Commit != wanted.Commit && !isSameCode {
			continue
		}
		lacking, err := s.lacking(ctx, d.Tenant, applied, wanted)
		if err != nil || lacking == "" {
			return applied, err
		}
		missing = cmp.Or(missing, lacking)
	}
	return deployment.Version{}, problem.New(problem.Conflict, gate.CodeNotPromoted, "%s takes only what has been "+
		"applied in %s, which has not applied %s. Apply it there first, or promote what %[2]s has.",
		d.Name, from.Name, cmp.Or(missing, wanted.String()))
}

// lacking names a module version or a provider that a plan has and an apply of the same code did not, or returns "".
func (s *Service) lacking(ctx context.Context, tenant string, applied, wanted deployment.Version) (string, error) {
	for _, m := range wanted.Modules {
		if slices.Contains(applied.Modules, m) {
			continue
		}
		isSameVersion := func(a deployment.ModuleVersion) bool { return a.Module == m.Module && a.Version == m.Version }
		if slices.ContainsFunc(applied.Modules, isSameVersion) {
			return fmt.Sprintf("this resolution of %s %s", m.Module, m.Version), nil
		}
		return m.Module + " " + m.Version, nil
	}
	if applied.Resolution == wanted.Resolution {
		return "", nil
	}
	theirs, err := s.Artifacts.Resolution(ctx, tenant, applied.Resolution)
	if err != nil {
		return "", err
	}
	ours, err := s.Artifacts.Resolution(ctx, tenant, wanted.Resolution)
	if departure := firstDeparture(ours, theirs); departure != "" {
		return fmt.Sprintf("%s with %s", wanted, departure), err
	}
	return "", err
}

// firstDeparture names a provider or a module for which the plan could have taken the applied version, and has not. The
// two root modules can differ, so what only the plan's own code asks for, or forbids, belongs to the commit.
func firstDeparture(planned, applied resolution.Resolution) string {
	for _, p := range planned.Providers {
		departs := func(a resolution.Provider) bool {
			return a.Name() == p.Name() && a.Version != p.Version && tfconfig.AllowsProvider(p.Constraints, a.Version)
		}
		if !p.Locked && slices.ContainsFunc(applied.Providers, departs) {
			return p.Name() + " " + p.Version
		}
	}
	for _, m := range planned.Modules {
		call := tfconfig.Call{Source: m.Source, Version: m.Constraint}
		usable := slices.DeleteFunc(slices.Clone(applied.Modules), func(a resolution.Module) bool {
			return a.Source != m.Source || a.Version != "" && !call.Allows(a.Version)
		})
		isSame := func(a resolution.Module) bool {
			return a.Digest == m.Digest && a.LibraryResolution == m.LibraryResolution
		}
		if len(usable) > 0 && !slices.ContainsFunc(usable, isSame) {
			return m.Source + " " + m.Release()
		}
	}
	return ""
}

// FindSameCode notes in an operation which commit of the earlier deployment its own commit counts as, because it
// changes none of that deployment's files. It calls the git host.
func (s *Service) FindSameCode(ctx context.Context, d deployment.Record, op *operation.Record) error {
	if op.Commit == "" || op.SameCodeFor == d.PromoteFrom.ID && len(op.SameCode) > 0 {
		return nil
	}
	from, err := s.earlierOf(ctx, d)
	if err != nil {
		return err
	}
	op.SameCode, op.SameCodeFor = nil, from.ID
	var commits []string
	for _, applied := range from.built() {
		commits = append(commits, applied.Commit)
	}
	if slices.Contains(commits, op.Commit) {
		return nil
	}
	user, err := s.Operations.Deployments.Earlier(ctx, d)
	if err != nil {
		return err
	}
	commits = slices.Compact(commits)
	for _, commit := range commits[:min(len(commits), maxComparedCommits)] {
		if !s.Deployments.Differs(ctx, user, commit, op.Commit) {
			op.SameCode = []string{commit}
			break
		}
	}
	return nil
}

// Promote moves a deployment to the version that the earlier one has last applied, and returns that version. The caller
// has been authorized, and is the zero value if nobody has asked.
func (s *Service) Promote(
	ctx context.Context, caller access.Caller, d deployment.Record,
) (deployment.Record, deployment.Version, error) {
	from, latest, err := s.latest(ctx, d)
	if err != nil {
		return d, latest, err
	}
	apply, err := s.Operations.Load(ctx, from.Record, latest.Operation)
	if err != nil {
		return d, latest, err
	}
	promotion := deployment.Promotion{Version: latest}
	promotion.Applied, err = s.Operations.Content(ctx, apply)
	if err != nil {
		return d, latest, err
	}
	own, err := s.Operations.LastVersion(ctx, d)
	if err != nil {
		return d, latest, err
	}
	for _, apply := range from.leadingTo(latest, own) {
		promotion.Authors = append(promotion.Authors, apply.Authors...)
	}
	d, err = s.Deployments.Promote(ctx, caller, d, promotion)
	return d, latest, err
}

// Latest returns the version that a promotion would take now.
func (s *Service) Latest(ctx context.Context, d deployment.Record) (deployment.Version, error) {
	_, latest, err := s.latest(ctx, d)
	return latest, err
}

func (s *Service) latest(ctx context.Context, d deployment.Record) (earlier, deployment.Version, error) {
	if d.PromoteFrom.ID == "" {
		return earlier{}, deployment.Version{}, problem.New(problem.Conflict, "nothing_to_promote",
			"%s has no promote_from. Set it to the deployment in which versions are applied first.", d.Name)
	}
	from, err := s.earlierOf(ctx, d)
	if err != nil {
		return from, deployment.Version{}, err
	}
	built := from.built()
	if len(built) == 0 {
		return from, deployment.Version{}, problem.New(problem.Conflict, "nothing_to_promote",
			"%s has not been applied, so there is no version to promote. Apply it first.", from.Name)
	}
	return from, built[0], nil
}

// Resolutions returns a function that says with which resolution the earlier deployment last applied a commit. For a
// commit that it has not applied, the function returns "".
func (s *Service) Resolutions(ctx context.Context, d deployment.Record) (func(commit string) string, error) {
	var from earlier
	var err error
	if d.PromoteFrom.ID != "" {
		from, err = s.earlierOf(ctx, d)
	}
	return func(commit string) string {
		built := from.built()
		if i := slices.IndexFunc(built, func(v deployment.Version) bool { return v.Commit == commit }); i >= 0 {
			return built[i].Resolution
		}
		return ""
	}, err
}

// leadingTo returns the applies that took the earlier deployment from one version to another, oldest first. Applies
// that changed only its own inputs are left out. If it never had the first version, only the last step is known.
func (e earlier) leadingTo(target, start deployment.Version) (applies []deployment.PastApply) {
	var previous deployment.Version
	hadStart := false
	for _, apply := range slices.Backward(e.history) {
		if apply.Destroy || apply.Operation > target.Operation {
			continue
		}
		isStart := start.Operation != 0 && apply.SameCode(start) && (apply.Same(start) || !previous.SameCode(start))
		if isStart && apply.Succeeded {
			applies, hadStart = nil, true
		} else if previous.Operation == 0 || !apply.Same(previous) {
			applies = append(applies, apply)
		}
		if apply.Succeeded {
			previous = apply.Version
		}
	}
	return slices.DeleteFunc(applies, func(a deployment.PastApply) bool { return !hadStart && !a.SameCode(target) })
}
