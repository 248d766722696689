package deployment

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/core/checkout"
)

// RepositoryNoun names repositories, by [source.Canonical], in the index of uses.
const RepositoryNoun = "repository"

// Stage is how far a push takes a repository deployment by itself.
type Stage string

// The stages of a pipeline. Each is behind its own gate.
const (
	StageValidate Stage = "validate"
	StagePlan     Stage = "plan"
	StageApply    Stage = "apply"
)

// Source is a root module on a branch, in place of Resources.
type Source struct {
	checkout.Spec
	Branch    string `json:"branch"`
	Workspace string `json:"workspace,omitempty" doc:"The value of terraform.workspace, whose state it uses; default if absent."`
	Pipeline  Stage  `json:"pipeline,omitempty" enum:"validate,plan,apply" doc:"How far a push goes by itself; apply if absent."`
}

var workspacePattern = regexp.MustCompile(`^\w[\w.-]{0,89}$`)

func (s Source) ref() string { return "refs/heads/" + s.Branch }

func (e *edit) setSource(ctx context.Context) error {
	given, before := e.content.Source, e.before.Source
	if e.before.Environment != "" && (given == nil) != (before == nil) {
		return problem.InField("source", "a deployment is built from Resources or from a repository for all its life; "+
			"keep this as it is, or adopt the state in a new deployment")
	}
	if given == nil {
		return nil
	}
	var faults problem.Fields
	given.Check("source", &faults)
	source.CheckRef("source.branch", given.Branch, &faults)
	s := Source{
		Spec:     given.Clean(),
		Branch:   strings.TrimPrefix(given.Branch, "refs/heads/"),
		Pipeline: cmp.Or(given.Pipeline, StageApply),
	}
	if given.Workspace != "default" {
		s.Workspace = given.Workspace
	}
	if s.Workspace != "" && !workspacePattern.MatchString(s.Workspace) {
		faults.Add("source.workspace", "give its name as `workspace list` shows it: letters, digits, dots, - and _")
	}
	e.content.Source = &s
	if len(faults) > 0 {
		return faults.Err()
	}
	if e.content.Environment != e.before.Environment {
		if _, err := e.use(ctx, s.Repository.Connection, connection.ToLink); err != nil {
			return catalog.Referred("source.repository.connection", err)
		}
	}
	if before != nil && before.Repository == s.Repository && before.Branch == s.Branch {
		if before.Path == s.Path && slices.Equal(before.VariableFiles, s.VariableFiles) &&
			e.before.Engine == e.content.Engine && !e.lacksDeclarations() {
			return nil
		}
		// The same commit, because a newer one has pushers who must be counted as its authors.
		return e.follow(ctx, e.before.Checkout.Commit)
	}
	if err := e.requireReadable(ctx); err != nil {
		return err
	}
	head, err := e.Sources.Resolve(ctx, e.record.Tenant, s.Repository, s.ref())
	if err != nil {
		return catalog.Referred("source", err)
	}
	return e.follow(ctx, head)
}

// requireReadable comes before every read of the repository.
func (e *edit) requireReadable(ctx context.Context) error {
	if e.readable {
		return nil
	}
	_, err := e.use(ctx, e.content.Source.Repository.Connection, connection.ToSignIn)
	e.readable = err == nil
	return catalog.Referred("source.repository.connection", err)
}

// lacksDeclarations reports whether the edit needs the root module's variables or provider aliases, which a checkout
// without an archive does not record.
func (e *edit) lacksDeclarations() bool {
	c := e.content
	return e.before.Checkout.Archive == "" && (len(c.Variables)+len(c.SecretVariables)+len(c.VariableSets) > 0 ||
		len(c.Connections) > len(e.before.Connections))
}

// checkOut moves the content to a commit.
func (e *edit) checkOut(ctx context.Context, commit string) error {
	if err := e.takeEngineFrom(ctx, commit); err != nil {
		return err
	}
	fetched, err := e.fetch(ctx, commit)
	if err != nil {
		return err
	}
	return e.keep(ctx, fetched)
}

func (e *edit) fetch(ctx context.Context, commit string) (checkout.Fetched, error) {
	if err := e.requireReadable(ctx); err != nil {
		return checkout.Fetched{}, err
	}
	return e.Checkouts.Fetch(ctx, e.record.Tenant, e.content.Source.Spec, commit, e.content.Engine)
}

// keep stores a commit that has been read, and makes it the content's.
func (e *edit) keep(ctx context.Context, fetched checkout.Fetched) error {
	saved, err := fetched.Save(ctx)
	// Without an archive, the types of the checkout before are not known.
	before := e.before.Checkout
	hadThem := before != nil && (before.Archive == "" || refuseSpaces(before.ResourceTypes))
	e.content.Checkout = &saved
	e.content.HyphenatedTags = e.hyphenates(e.content.HyphenatedTags, hadThem, saved.ResourceTypes)
	return err
}

// BranchHead returns the commit at the head of another branch of a deployment's repository.
func (s *Service) BranchHead(ctx context.Context, user User, branch string) (string, error) {
	if err := s.newEdit(access.Caller{}, user.Record, user.Content).requireReadable(ctx); err != nil {
		return "", err
	}
	return s.Sources.Resolve(ctx, user.Record.Tenant, user.Content.Source.Repository, "refs/heads/"+branch)
}
