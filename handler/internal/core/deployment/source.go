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

// Stage is the last step that a push runs automatically for a repository deployment.
type Stage string

// The stages of a pipeline. Each is behind its own gate.
const (
	StageValidate Stage = "validate"
	StagePlan     Stage = "plan"
	StageApply    Stage = "apply"
)

// Source is a root module on a branch of a repository. A deployment has either a Source or Resources.
type Source struct {
	checkout.Spec
	Branch    string `json:"branch"`
	Workspace string `json:"workspace,omitempty" doc:"The Terraform workspace, which selects the state. If absent, the default workspace is used."`
	Pipeline  Stage  `json:"pipeline,omitempty" enum:"validate,plan,apply" doc:"The last stage that a push runs automatically. The default is apply."`
}

var workspacePattern = regexp.MustCompile(`^\w[\w.-]{0,89}$`)

func (s Source) ref() string { return "refs/heads/" + s.Branch }

func (s Source) isSameBranch(other Source) bool {
	return s.Repository.URL == other.Repository.URL && s.Branch == other.Branch
}

// AppliesByItself returns [StageApply] if a push would go on to an apply, and otherwise "".
func (d Definition) AppliesByItself() Stage {
	if d.Source != nil && d.Source.Pipeline == StageApply {
		return StageApply
	}
	return ""
}

// Cleaned returns the source as it is stored.
func (s Source) Cleaned() Source {
	s.Spec = s.Clean()
	s.Branch = strings.TrimPrefix(s.Branch, "refs/heads/")
	s.Pipeline = cmp.Or(s.Pipeline, StageApply)
	if s.Workspace == "default" {
		s.Workspace = ""
	}
	return s
}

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
	cleaned := given.Cleaned()
	if cleaned.Workspace != "" && !workspacePattern.MatchString(cleaned.Workspace) {
		faults.Add("source.workspace", "give its name as `workspace list` shows it: letters, digits, dots, - and _")
	}
	e.content.Source = &cleaned
	if len(faults) > 0 {
		return faults.Err()
	}
	if before != nil && before.Path != cleaned.Path {
		if err := e.authorizeNewRoot(ctx, before.Path, cleaned.Path); err != nil {
			return err
		}
	}
	if e.content.Environment != e.before.Environment {
		if _, err := e.useConnection(ctx, cleaned.Repository.Connection, connection.ToLink); err != nil {
			return catalog.AsFieldError("source.repository.connection", err)
		}
	}
	if before != nil && before.Repository == cleaned.Repository && before.Branch == cleaned.Branch {
		sameFiles := before.Path == cleaned.Path && slices.Equal(before.VariableFiles, cleaned.VariableFiles)
		if sameFiles && e.before.Engine == e.content.Engine && !e.lacksDeclarations() {
			return nil
		}
		// The commit stays the same, because moving to a newer one would have to count its pushers as authors.
		return e.checkOutWithCommitters(ctx, e.before.Checkout.Commit)
	}
	if err := e.requireReadable(ctx); err != nil {
		return err
	}
	head, err := e.Sources.Resolve(ctx, e.record.Tenant, cleaned.Repository, cleaned.ref())
	if err != nil {
		return catalog.AsFieldError("source", err)
	}
	return e.checkOutWithCommitters(ctx, head)
}

// requireReadable checks that the edit may use the repository's connection. Call it before every read of the
// repository.
func (e *edit) requireReadable(ctx context.Context) error {
	if e.readable {
		return nil
	}
	_, err := e.useConnection(ctx, e.content.Source.Repository.Connection, connection.ToSignIn)
	e.readable = err == nil
	return catalog.AsFieldError("source.repository.connection", err)
}

// lacksDeclarations reports whether the edit needs the root module's variables or provider aliases, and the stored
// checkout is an older one that did not record them.
func (e *edit) lacksDeclarations() bool {
	c := e.content
	return e.before.Checkout.Archive == "" && (len(c.Variables)+len(c.SecretVariables)+len(c.VariableSets) > 0 ||
		len(c.Connections) > len(e.before.Connections))
}

// checkOut moves the content to a commit.
func (e *edit) checkOut(ctx context.Context, commit string) error {
	if err := e.chooseEngineFrom(ctx, commit); err != nil {
		return err
	}
	fetched, err := e.fetch(ctx, commit)
	if err != nil {
		return err
	}
	return e.saveCheckout(ctx, fetched)
}

func (e *edit) fetch(ctx context.Context, commit string) (checkout.Fetched, error) {
	if err := e.requireReadable(ctx); err != nil {
		return checkout.Fetched{}, err
	}
	return e.Checkouts.Fetch(ctx, e.record.Tenant, e.content.Source.Spec, commit, e.content.Engine)
}

// saveCheckout stores a fetched commit, and makes it the content's checkout.
func (e *edit) saveCheckout(ctx context.Context, fetched checkout.Fetched) (err error) {
	saved := fetched.Checkout
	if !e.dryRun {
		saved, err = fetched.Save(ctx)
	}
	// An older checkout, which has no archive, did not record its resource types.
	before := e.before.Checkout
	hadSuchTypes := before != nil && (before.Archive == "" || refuseSpaces(before.ResourceTypes))
	e.content.Checkout = &saved
	e.content.HyphenatedTags = e.needsHyphenatedTags(e.content.HyphenatedTags, hadSuchTypes, saved.ResourceTypes)
	return err
}

// BranchHead returns the commit at the head of another branch of a deployment's repository.
func (s *Service) BranchHead(ctx context.Context, user WithContent, branch string) (string, error) {
	if err := s.newEdit(access.Caller{}, user.Record, user.Content).requireReadable(ctx); err != nil {
		return "", err
	}
	return s.Sources.Resolve(ctx, user.Record.Tenant, user.Content.Source.Repository, "refs/heads/"+branch)
}
