// Package promotion keeps a deployment to the versions that have been applied in the one that it is promoted from.
package promotion

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
)

// Service judges and prepares promotions.
type Service struct {
	Operations  *operation.Store
	Deployments *deployment.Service
	Artifacts   artifact.Store
}

// earlier is the deployment that another is promoted from.
type earlier struct {
	deployment.Record
	history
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

// contentOf returns what the earlier deployment consisted of when it applied a version.
func (s *Service) contentOf(ctx context.Context, from earlier, v deployment.Version) (deployment.Content, error) {
	apply, err := s.Operations.Load(ctx, from.Record, v.Operation)
	if err != nil {
		return deployment.Content{}, err
	}
	return s.Operations.Content(ctx, apply)
}

// standing returns the earlier deployment's apply that a deployment has caught up with, or the zero value.
func (s *Service) standing(ctx context.Context, d deployment.Record, from earlier) (deployment.Version, error) {
	own, err := s.Operations.LastVersion(ctx, d)
	if err != nil || own.Operation == 0 {
		return deployment.Version{}, err
	}
	last, err := s.Operations.Load(ctx, d, own.Operation)
	if err != nil {
		return deployment.Version{}, err
	}
	applied, _, err := s.match(ctx, from, last.Op, own)
	return applied, err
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
	promotion := deployment.Promotion{Version: latest}
	promotion.Applied, err = s.contentOf(ctx, from, latest)
	if err != nil {
		return d, latest, err
	}
	start, err := s.standing(ctx, d, from)
	if err != nil {
		return d, latest, err
	}
	for _, apply := range from.leadingTo(latest, start) {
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

// Resolutions returns a function that says with which resolution a promoted deployment can take a commit: the one that
// the earlier deployment last applied it with, or else the one that it did itself. Otherwise the function returns "".
func (s *Service) Resolutions(ctx context.Context, d deployment.Record) (func(commit string) string, error) {
	var known []deployment.Version
	if d.PromoteFrom.ID != "" {
		from, err := s.earlierOf(ctx, d)
		if err != nil {
			return nil, err
		}
		own, err := s.Operations.Deployments.History(ctx, d, 0, deployment.HistoryLength)
		if err != nil {
			return nil, err
		}
		known = append(from.built(), history(own).built()...)
	}
	return func(commit string) string {
		version, _ := withCommit(known, commit)
		return version.Resolution
	}, nil
}
