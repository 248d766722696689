package deployment

import (
	"context"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
)

// MatchRequest describes a whole deployment, as a file in git does.
type MatchRequest struct {
	Deployment New         `json:"deployment" doc:"If it exists, its definition is replaced, and so are its Resources if you give a list of them. The adoption counts only for a new one."`
	Revision   int         `json:"revision,omitempty" minimum:"1" doc:"The revision that you read. Leave it out for a new deployment."`
	Commit     *FileCommit `json:"commit,omitempty" doc:"The commit of the file that the description comes from."`
	DryRun     bool        `json:"dry_run,omitempty" doc:"Check the request and answer with the result, but change nothing. The environment need not exist yet."`
}

// Match creates a deployment, or changes one in a single revision. It takes the same roles, and makes the same checks,
// as the requests that do so piece by piece.
func (s *Service) Match(ctx context.Context, caller access.Caller, request MatchRequest) (Deployment, error) {
	if request.Revision == 0 {
		return s.matchNew(ctx, caller, request)
	}
	wanted, read := request.Deployment, basis{revision: catalog.Edition(request.Revision)}
	if wanted.Resources == nil {
		read.replaced = func(c Content) any { return []any{c.Definition, c.VariableSecrets} }
	} else {
		read.replaced = func(c Content) any { return []any{c.Definition, c.VariableSecrets, c.Resources} }
	}
	change := func(e *edit) (string, error) {
		e.dryRun = request.DryRun
		if err := e.define(ctx, wanted.Definition); err != nil {
			return "", err
		}
		if err := e.replaceResources(ctx, wanted.Resources); err != nil {
			return "", err
		}
		return request.Commit.describe(), e.findFileAuthors(ctx, request.Commit)
	}
	if !request.DryRun {
		return s.revise(ctx, caller, wanted.Name, read, change)
	}

	record, err := s.Records.Open(ctx, caller, wanted.Name, access.Deployer)
	if err != nil {
		return Deployment{}, err
	}
	if err := s.requireCurrent(ctx, record, read); err != nil {
		return Deployment{}, err
	}
	e, _, err := s.prepareEdit(ctx, caller, record, change)
	if err != nil {
		return Deployment{}, err
	}
	return e.endDryRun(ctx)
}

func (s *Service) matchNew(ctx context.Context, caller access.Caller, request MatchRequest) (Deployment, error) {
	e, err := s.prepareNew(ctx, caller, request.Deployment, request.DryRun)
	if err != nil {
		return Deployment{}, err
	}
	if err := e.findFileAuthors(ctx, request.Commit); err != nil {
		return Deployment{}, err
	}
	if request.DryRun {
		return e.endDryRun(ctx)
	}
	return s.create(ctx, e)
}

// endDryRun makes the check that storing the edit would make, and returns what would be stored.
func (e *edit) endDryRun(ctx context.Context) (Deployment, error) {
	if e.location != nil {
		if err := e.Records.checkStateIsFree(ctx, e.record, *e.location, e.content); err != nil {
			return Deployment{}, err
		}
	}
	record := e.record
	record.revise(record.Revision, e.content)
	record.Readers, record.ExpiresAt = e.readers, e.expiresAt
	record.Status = record.status()
	return show(record, e.content)
}

// replaceResources makes the content's Resources those of a list, matching them by name. A nil list changes nothing.
// The next apply destroys what a Resource that is not listed has built.
func (e *edit) replaceResources(ctx context.Context, requests []ResourceRequest) error {
	if requests == nil {
		return nil
	}
	listed := map[string]bool{}
	for i, request := range requests {
		if listed[request.Name] {
			return problem.InField(fmt.Sprintf("resources[%d].name", i), "another Resource has this name")
		}
		listed[request.Name] = true
	}
	e.content.Resources = slices.DeleteFunc(e.content.Resources, func(r resource) bool { return !listed[r.Name] })

	// All are there before any is set, so that they may refer to each other in any order.
	if err := eachResource(requests, func(_ int, request ResourceRequest) error {
		if e.content.find(request.Name) >= 0 {
			return nil
		}
		return e.appendResource(request.Name)
	}); err != nil {
		return err
	}
	return eachResource(requests, func(_ int, request ResourceRequest) error {
		return e.setResource(ctx, e.content.find(request.Name), request)
	})
}
