package dispatch

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
)

// This file keeps a read-only runner apart from the runners that can write. Code in a run can ask for the run's token,
// and so can act as every identity that trusts the runner, whatever connections the run is given.

const readOnlyField = "read_only_runner"

// sharedWith names what would let a run of one runner sign in as a run of the other, or returns "".
func (d Definition) sharedWith(other Definition) string {
	if a, b := d.Workflow, other.Workflow; a != nil && b != nil {
		switch {
		case a.Subject != "" && strings.EqualFold(a.Subject, b.Subject):
			return "the subject " + a.Subject
		case (a.Subject == "" || b.Subject == "") && a.RepositoryID == b.RepositoryID:
			return "a repository, and has not been saved with a known subject, so it may share that too"
		}
	}
	if a, b := d.Pipeline, other.Pipeline; a != nil && b != nil {
		switch {
		case a.ProjectID == b.ProjectID && a.ID == b.ID:
			// A service connection is opened to a pipeline, on whichever branch that runs.
			return "a pipeline"
		case a.Identity != nil && b.Identity != nil && strings.EqualFold(a.Identity.ObjectID, b.Identity.ObjectID):
			return "an identity"
		}
	}
	return ""
}

// requireApart refuses a runner on which code could sign in as any of the others that has a read-only runner.
func (r Runner) requireApart(others []Runner) error {
	for _, writer := range others {
		if shared := r.sharedWith(writer.Definition); writer.ReadOnlyRunner != "" && shared != "" {
			return problem.New(problem.Conflict, "subject_shared", "Pull requests and drift checks cannot run on %q: it "+
				"shares %s with %q, which can write. A read-only runner needs its own branch or environment in GitHub, "+
				"with a subject template that includes it, or its own pipeline and service connection in Azure DevOps.",
				r.Name, shared, writer.Name)
		}
	}
	return nil
}

// checkReadOnly runs inside the transaction that saves a runner. It refuses a change after which a read-only runner
// could sign in as one that can write.
func (s *Service) checkReadOnly(ctx context.Context, tenant string, saved Runner) error {
	if saved.ReadOnlyRunner == saved.Name {
		return problem.InField(readOnlyField, "name another runner, which no identity that can write trusts")
	}
	all, err := s.runners.All(ctx, tenant)
	if err != nil {
		return err
	}
	all = append(slices.DeleteFunc(all, func(r Runner) bool { return r.Name == saved.Name }), saved)
	for _, writer := range all {
		if writer.ReadOnlyRunner == "" {
			continue
		}
		i := slices.IndexFunc(all, func(r Runner) bool { return r.Name == writer.ReadOnlyRunner })
		if i < 0 {
			return catalog.AsFieldError(readOnlyField, catalog.NotFound(Noun, writer.ReadOnlyRunner))
		}
		reader := all[i]
		if reader.ReadOnlyRunner != "" {
			return problem.InField(readOnlyField, "%q cannot both be a read-only runner and have one", reader.Name)
		}
		if err := cmp.Or(writer.requireSubject(), reader.requireSubject(), reader.requireApart(all)); err != nil {
			return err
		}
	}
	return nil
}

func (r Runner) requireSubject() error {
	if r.Workflow == nil || r.Workflow.Subject != "" {
		return nil
	}
	return problem.New(problem.Conflict, "subject_unknown", "The subject of the runner %q is not known, so Plangate "+
		"cannot tell that a read-only runner has another. Test that runner to see why, and save it again.", r.Name)
}

// checkAgainstHost compares a read-only runner whose subject is about to change with the present subjects of the
// runners that name it. Whatever has changed its subject may have changed theirs since they were saved.
func (s *Service) checkAgainstHost(ctx context.Context, tenant string, saved Runner) error {
	all, err := s.runners.All(ctx, tenant)
	if err != nil || saved.Workflow == nil || saved.Workflow.Subject == "" {
		return err
	}
	if slices.ContainsFunc(all, func(r Runner) bool {
		return r.Name == saved.Name && r.Workflow != nil && r.Workflow.Subject == saved.Workflow.Subject
	}) {
		return nil
	}
	writers := slices.DeleteFunc(all, func(r Runner) bool { return r.ReadOnlyRunner != saved.Name || r.Workflow == nil })
	for i := range writers {
		if err := s.platforms[GitHub].Prepare(ctx, tenant, &writers[i].Definition); err != nil {
			return err
		}
	}
	return saved.requireApart(writers)
}

// RequireApart refuses a runner for a pull request or a drift check if code on it could sign in as a runner that has a
// read-only runner. That covers a workflow or pipeline which is registered a second time. It also reports whether
// any of the tenant's runners has a read-only runner.
func (s *Service) RequireApart(ctx context.Context, tenant string, r Runner) (anyIsSet bool, _ error) {
	all, err := s.runners.All(ctx, tenant)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(all, func(other Runner) bool { return other.ReadOnlyRunner != "" }), r.requireApart(all)
}

// WritersOf lists the runners whose read-only runner has a name.
func (s *Service) WritersOf(ctx context.Context, tenant, name string) ([]string, error) {
	return s.runners.Naming(ctx, tenant, func(r Runner) bool { return r.ReadOnlyRunner == name })
}
