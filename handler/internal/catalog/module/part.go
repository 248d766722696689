package module

import (
	"context"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// Part is a subdirectory of a version, which a module source names after "//".
type Part struct {
	Pin
	Dir string `json:"directory"`
}

// CheckPart refuses a subdirectory that would download code which the version itself does not. An approval covers only
// what the version's own directory calls. The archive can hold more than that, such as examples that call modules at
// any version.
func (s *Service) CheckPart(ctx context.Context, tenant string, part Part) error {
	r, err := s.record(ctx, tenant, part.Module, part.Version)
	if err != nil {
		return err
	}
	return s.checkDirectory(ctx, tenant, r, part.Dir)
}

func (s *Service) checkDirectory(ctx context.Context, tenant string, rec record, dir string) error {
	ctx, end := memory.Scope(ctx)
	defer end()
	data, err := s.Archive(ctx, tenant, rec.Digest)
	if err != nil {
		return err
	}
	files, err := archive.ReadWithin(ctx, data)
	if err != nil {
		return err
	}
	if err := memory.Reserve(ctx, source.Tree{Files: files}.MemoryNeeded()); err != nil {
		return err
	}
	tree, err := archive.NewTree(files)
	if err != nil {
		return err
	}
	for _, engine := range engineNames() {
		if why := whyNotCovered(tree, rec.Path, dir, protocol.Engine{Name: engine}); why != "" {
			return problem.New(problem.Conflict, "part_not_approved",
				"The approval of module %s does not cover its directory %.200q: %s. "+
					"Register that directory as a module of its own, and call that.", rec.Release, dir, why)
		}
	}
	return nil
}

// whyNotCovered returns the reason why a subdirectory of a module may download more than the module does, or "" if it
// cannot. top is the module's directory, and relative is the path from there.
func whyNotCovered(tree *archive.Tree, top, relative string, engine protocol.Engine) string {
	dir, inside := tfconfig.Join(top, relative)
	if !inside {
		return "it is outside the repository"
	}
	approved, errTop := tfconfig.SurveyModule(tree, top, engine)
	part, err := tfconfig.SurveyModule(tree, dir, engine)
	switch {
	case errTop != nil || err != nil:
		return "it cannot be read as a module"
	case len(part.Faults) > 0:
		return part.Faults[0].At + " cannot be read"
	case len(part.Obstacles) > 0:
		return part.Obstacles[0].At + " calls a module that is missing or computed"
	}
	for _, call := range part.Remote {
		same := func(c tfconfig.Call) bool { return c.Source == call.Source && c.Version == call.Version }
		if !slices.ContainsFunc(approved.Remote, same) {
			return call.At + " calls " + call.PublicSource()
		}
	}
	return ""
}
