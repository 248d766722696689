package promotion

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// maxComparedCommits is how many of the earlier deployment's latest commits a plan's commit is compared with.
const maxComparedCommits = 5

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
	applied, missing, err := s.match(ctx, from, planned, own)
	if err != nil || missing == "" {
		return applied, err
	}
	return deployment.Version{}, problem.New(problem.Conflict, gate.CodeNotPromoted, "%s takes only what has been "+
		"applied in %s, which has not applied %s. Apply it there first, or promote what %[2]s has.",
		d.Name, from.Name, missing)
}

// match returns the earlier deployment's latest apply that had an operation's version, or else names what is missing.
// own is the version that the operation's deployment has last applied.
func (s *Service) match(
	ctx context.Context, from earlier, op *operation.Record, own deployment.Version,
) (_ deployment.Version, missing string, _ error) {
	wanted := op.Version()
	for _, applied := range from.built() {
		if !countsAs(op, from.ID, applied.Commit) {
			continue
		}
		lacking, err := s.lacking(ctx, from.Tenant, applied, withoutOwnModules(wanted, own, applied))
		if err != nil || lacking == "" {
			return applied, "", err
		}
		missing = cmp.Or(missing, lacking)
	}
	return deployment.Version{}, cmp.Or(missing, wanted.String()), nil
}

// countsAs reports whether an operation's commit is one that another deployment has applied, or has its files.
func countsAs(op *operation.Record, deploymentID, commit string) bool {
	return op.Commit == commit || op.SameCodeFor == deploymentID && slices.Contains(op.SameCode, commit)
}

// withoutOwnModules leaves out the module versions that a deployment runs already, and of whose modules the earlier
// one's apply had no version. Otherwise a Resource that only production has would hold up every promotion.
func withoutOwnModules(wanted, own, applied deployment.Version) deployment.Version {
	wanted.Modules = slices.DeleteFunc(slices.Clone(wanted.Modules), func(m deployment.ModuleVersion) bool {
		isSameModule := func(a deployment.ModuleVersion) bool { return a.Module == m.Module }
		return slices.Contains(own.Modules, m) && !slices.ContainsFunc(applied.Modules, isSameModule)
	})
	return wanted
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

// FindSameCode notes in an operation which commits of the earlier deployment its own commit counts as, because it
// changes none of the files that were applied there. It calls the git host.
func (s *Service) FindSameCode(ctx context.Context, d deployment.Record, op *operation.Record) error {
	if op.Commit == "" || op.SameCodeFor == d.PromoteFrom.ID && len(op.SameCode) > 0 {
		return nil
	}
	from, err := s.earlierOf(ctx, d)
	if err != nil {
		return err
	}
	op.SameCode, op.SameCodeFor = nil, from.ID
	built := slices.CompactFunc(from.built(), deployment.Version.SameCode)
	if _, wasApplied := withCommit(built, op.Commit); wasApplied {
		return nil
	}
	// What has been found for an apply of this commit still holds, however far the earlier deployment has moved on.
	past, err := s.lastApplyOf(ctx, d, op.Commit)
	if err != nil {
		return err
	}
	if past != nil && past.SameCodeFor == from.ID && len(past.SameCode) > 0 && past.Version().Same(op.Version()) {
		op.SameCode = past.SameCode
		return nil
	}
	current, err := s.Operations.Deployments.Earlier(ctx, d)
	if err != nil {
		return err
	}
	for _, version := range built[:min(len(built), maxComparedCommits)] {
		applied, err := s.contentOf(ctx, from, version)
		if err != nil {
			return err
		}
		if s.Deployments.CountsAsApplied(ctx, current, applied, op.Commit) {
			op.SameCode = append(op.SameCode, version.Commit)
		}
	}
	return nil
}

// lastApplyOf returns a deployment's latest successful apply of a commit, or nil.
func (s *Service) lastApplyOf(ctx context.Context, d deployment.Record, commit string) (*operation.Record, error) {
	applies, err := s.Operations.Deployments.History(ctx, d, 0, deployment.HistoryLength)
	version, found := withCommit(history(applies).built(), commit)
	if !found {
		return nil, err
	}
	loaded, err := s.Operations.Load(ctx, d, version.Operation)
	return loaded.Op, err
}
