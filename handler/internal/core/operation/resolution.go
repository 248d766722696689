package operation

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
)

const maxResolutionChanges = 50

// checkResolution refuses a resolution that names a package which the operation's run has not had.
func (o *record) checkResolution(r resolution.Resolution) error {
	for _, m := range r.Modules {
		pinned := func(pin ModulePin) bool { return pin.Module == m.Library && pin.Version == m.Version }
		if !slices.Contains(o.Archives, m.Digest) || m.Library != "" && !slices.ContainsFunc(o.Pins.Modules, pinned) {
			return problem.New(problem.Invalid, "invalid_resolution",
				"The module %.200q has a package that this run was never given. Use the service's runner.", m.Call)
		}
	}
	return r.Check()
}

// saveResolution stores what a plan was made with, and says what that moves.
func (s *Service) saveResolution(
	ctx context.Context, sub subject, r resolution.Resolution,
) (saved Resolution, err error) {
	d := sub.deployment
	if err := sub.op.checkResolution(r); err != nil {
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

// withResolution returns the context of a fingerprint that covers what Plangate has chosen.
func withResolution(c plan.Context, r resolution.Resolution) plan.Context {
	if fingerprint := r.Fingerprint(); fingerprint != "" {
		c.Facts = maps.Clone(c.Facts)
		c.Facts["resolution"] = fingerprint
	}
	return c
}

func (o *record) allowArchives(digests ...string) {
	for _, sum := range digests {
		if sum != "" && !slices.Contains(o.Archives, sum) {
			o.Archives = append(o.Archives, sum)
		}
	}
}

// packagesOf leaves out the library's, whose status is checked each time that one is supplied.
func packagesOf(modules []resolution.Module) (digests []string) {
	for _, m := range modules {
		if m.Library == "" {
			digests = append(digests, m.Digest)
		}
	}
	return digests
}
