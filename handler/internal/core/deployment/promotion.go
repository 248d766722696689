package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// maxStages bounds a chain of promotions.
const maxStages = 20

// setPromoteFrom binds promote_from to a deployment's id. The link is a gate, so only an admin changes one.
func (e *edit) setPromoteFrom(ctx context.Context) error {
	before, name := e.before.PromoteFrom, e.content.PromoteFrom
	if name == "" && e.content.AutoPromote {
		return problem.InField("auto_promote", "there is nothing to follow; give promote_from, or leave this out")
	}
	if name == before {
		return nil
	}
	if before != "" {
		what := fmt.Sprintf("change or remove promote_from, which is %q", before)
		if err := e.loosen(what, "promote_from", map[string]string{"before": before, "after": name}); err != nil {
			return err
		}
	}
	e.content.PromoteFromID = ""
	if name == "" {
		return nil
	}
	earlier, err := e.Records.Open(ctx, e.caller, name, access.Viewer)
	if e.dryRun && problem.Is(err, problem.NotFound) && name != e.record.Name {
		return nil // A file can describe both deployments.
	}
	if err != nil {
		return catalog.AsFieldError("promote_from", err)
	}
	e.content.PromoteFromID = earlier.ID
	return e.checkEarlier(ctx, earlier)
}

// checkEarlier refuses a deployment whose versions this one could never take.
func (e *edit) checkEarlier(ctx context.Context, earlier Record) error {
	content, err := e.Records.Content(ctx, earlier, earlier.Pin())
	if err != nil {
		return err
	}
	theirs, ours := content.Source, e.content.Source
	if (theirs == nil) != (ours == nil) ||
		ours != nil && source.Canonical(ours.Repository.URL) != source.Canonical(theirs.Repository.URL) {
		return problem.InField("promote_from", "%s has other code; name a deployment of the same repository, or one of "+
			"Resources if this one has Resources", earlier.Name)
	}
	for range maxStages {
		if earlier.ID == e.record.ID {
			break
		}
		if earlier.PromoteFrom.ID == "" {
			return nil
		}
		earlier, err = e.Records.ByID(ctx, e.record.Tenant, earlier.PromoteFrom.ID)
		if err != nil {
			return err
		}
	}
	return problem.InField("promote_from", "this leads back to the deployment itself, or through more than %d others; "+
		"a chain needs a first deployment without promote_from", maxStages)
}

// authorizeNewRoot lets only an admin point a deployment of a chain at another root module. The gate compares commits,
// so a deployer could otherwise apply one directory of a commit in the earlier deployment, and another in the later.
func (e *edit) authorizeNewRoot(ctx context.Context, before, after string) error {
	change := map[string]string{"before": before, "after": after}
	later, err := e.Records.Later(ctx, e.record)
	if err != nil {
		return err
	}
	for _, d := range later {
		// The deployment is not named, because the caller may not be allowed to see it.
		if environment := d.Record.Environment; !e.caller.Has(access.Admin, access.Environment(environment)) {
			return problem.New(problem.Forbidden, "admin_required", "Versions are promoted from %s to a deployment in %q, "+
				"so only an admin of %[2]q can change source.path. Leave it as it is, or ask one.", e.record.Name, environment)
		}
	}
	if e.before.PromoteFrom != "" {
		return e.loosen("change source.path of a deployment with promote_from", "source.path", change)
	}
	if len(later) > 0 {
		e.note("deployment.loosened", map[string]any{"source.path": change})
	}
	return nil
}

// Later returns the deployments that are promoted from one, with their current content.
func (r *Records) Later(ctx context.Context, d Record) ([]WithContent, error) {
	return store.LoadEvery(func(paging store.Paging) (store.Page[WithContent], error) {
		return r.Using(ctx, d.Tenant, Noun, d.ID, paging)
	})
}

// Earlier returns the deployment that one is promoted from, with its current content.
func (r *Records) Earlier(ctx context.Context, d Record) (WithContent, error) {
	earlier, err := r.withContent(ctx, d.Tenant, d.PromoteFrom.ID)
	if err == nil && earlier.Content.Environment == "" {
		err = catalog.NotFound(Noun, d.PromoteFrom.Name)
	}
	return earlier, err
}

// CountsAsApplied reports whether a commit changes none of the files of a content that a deployment has applied. An
// edit of the deployment since then has no say in which files those are. A commit that cannot be read does not count.
func (s *Service) CountsAsApplied(ctx context.Context, d WithContent, applied Content, commit string) bool {
	// The connection that read the repository then may be gone.
	src := *applied.Source
	src.Repository = d.Content.Source.Repository
	applied.Source, applied.Environment = &src, d.Content.Environment
	e := s.newEdit(access.Caller{}, d.Record, applied)
	used, err := e.usedFiles(ctx)
	if err != nil {
		return false
	}
	fetched, err := e.fetch(ctx, commit)
	return err == nil && !used.differIn(fetched)
}

// Promotion is a version that the earlier deployment has applied, and that a later one is to take.
type Promotion struct {
	Version Version
	// Applied is the content that the earlier deployment applied.
	Applied Content
	// Authors were authors of the changes that led to the version there.
	Authors []evidence.Actor
}

// Promote moves a deployment to a version of the one that it is promoted from. Its own inputs and connections stay. The
// caller has been authorized, and is the zero value if nobody has asked.
func (s *Service) Promote(ctx context.Context, caller access.Caller, record Record, p Promotion) (Record, error) {
	return s.move(ctx, caller, record, func(m *move) (string, error) {
		m.resolution, m.earlierAuthors = p.Version.Resolution, p.Authors
		description := fmt.Sprintf("promoted from %s #%d", record.PromoteFrom.Name, p.Version.Operation)
		if m.record.PromoteFrom != record.PromoteFrom {
			return "", problem.New(problem.Conflict, "plan_superseded", "promote_from has just changed. Promote again.")
		}
		if m.content.Source == nil {
			return description, m.takeModules(ctx, p)
		}
		commit, err := m.commitToPromote(ctx, p.Applied)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("%s, at commit %.12s", description, commit), m.takeCommit(ctx, commit)
	})
}

// commitToPromote returns the newest commit that counts as the applied one, so that a promotion never undoes, or leaves
// behind, a later change to this deployment's own files alone.
func (m *move) commitToPromote(ctx context.Context, applied Content) (string, error) {
	earlier, err := m.Records.Earlier(ctx, m.record)
	if err != nil {
		return "", err
	}
	head, err := m.branchHead(ctx)
	if err != nil {
		return "", err
	}
	// The head need not contain the applied commit, because it can be a squash merge of that.
	commit, current := applied.Checkout.Commit, m.before.Checkout.Commit
	if head == commit || m.CountsAsApplied(ctx, earlier, applied, head) {
		return head, nil
	}
	isLater, err := m.Sources.Contains(ctx, m.record.Tenant, m.content.Source.Repository, current, commit)
	if isLater && m.CountsAsApplied(ctx, earlier, applied, current) {
		return current, err
	}
	return commit, err
}

// takeModules gives each Resource the version that its namesake has in the earlier deployment, or else the one version
// that its module has there. A Resource of any other module stays as it is.
func (m *move) takeModules(ctx context.Context, p Promotion) error {
	m.resolutions = map[module.Pin]int{}
	for _, applied := range p.Version.Modules {
		m.resolutions[module.Pin{Module: applied.Module, Version: applied.Version}] = applied.Resolution
	}
	err := m.changeVersions(ctx, func(r Resource) (string, error) {
		if i := p.Applied.find(r.Name); i >= 0 && p.Applied.Resources[i].Module == r.Module {
			return p.Applied.Resources[i].Version, nil
		}
		if versions := slices.Compact(slices.Sorted(slices.Values(p.Applied.versionsOf(r.Module)))); len(versions) == 1 {
			return versions[0], nil
		}
		return r.Version, nil
	})
	if problem.Code(err) == "invalid_input" {
		return problem.New(problem.Invalid, "invalid_input", "%s has applied %s, which the inputs of %s do not fit. Edit "+
			"each of these Resources, give its new version and inputs together, and promote again.\n%s",
			m.record.PromoteFrom.Name, p.Version, m.record.Name, err)
	}
	return err
}
