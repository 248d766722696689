package job

import (
	"context"
	"fmt"

	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

const maxResolutionChanges = 50

// saveResolution stores what a plan was made with, and says what that moves.
func (s *Service) saveResolution(
	ctx context.Context, loaded operation.Loaded, r resolution.Resolution,
) (saved operation.Resolution, err error) {
	d := loaded.Deployment
	if err := loaded.Op.CheckResolution(r); err != nil {
		return saved, err
	}
	saved.Digest, err = s.Artifacts.SaveResolution(ctx, d.Tenant, r)
	if err != nil {
		return saved, err
	}
	earlier := d.CurrentResolution()
	if earlier == "" || earlier == saved.Digest {
		return saved, nil
	}
	before, err := s.Artifacts.Resolution(ctx, d.Tenant, earlier)
	saved.Changes = r.Changes(before)
	if more := len(saved.Changes) - maxResolutionChanges; more > 0 {
		saved.Changes = append(saved.Changes[:maxResolutionChanges], fmt.Sprintf("and %d more", more))
	}
	return saved, err
}
