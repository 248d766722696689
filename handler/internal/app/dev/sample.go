package dev

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/plangate/plangate/handler/internal/app"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

const (
	sampleTenant = "sample"
	sampleRunner = "simulated"
)

//go:embed sample
var sampleModules embed.FS

// sample fills a tenant with example data, through the same methods that any caller uses. Its runs are simulated.
type sample struct {
	*app.App
	dir string

	mu sync.Mutex
	// err is the first error. Later errors are only consequences of it.
	err error
}

func samplePerson(name string, role access.Role) access.Caller {
	return access.Caller{
		Identity: access.Identity{Tenant: sampleTenant, Subject: name, Name: name, Roles: []access.Role{role}},
	}
}

var (
	explorer       = samplePerson("explorer", access.Admin)
	sampleOwner    = samplePerson("platform-admin", access.Admin)
	sampleWriter   = samplePerson("module-writer", access.ModuleOwner)
	sampleDeployer = samplePerson("billing-developer", access.Deployer)
	sampleReviewer = samplePerson("billing-lead", access.Approver)
)

// open fills the sample tenant if it is still empty, and returns the identity with which a visitor explores it.
func (s *sample) open(ctx context.Context) (access.Identity, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.Runners.Get(ctx, explorer, sampleRunner); !problem.Is(err, problem.NotFound) {
		return explorer.Identity, err
	}
	// Keep going if the visitor disconnects, so that the sample is never left half filled.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	s.err = nil
	s.addLibrary(ctx)
	s.addDeployments(ctx)
	if s.err != nil {
		return access.Identity{}, fmt.Errorf("filling the sample tenant: %w", s.err)
	}
	return explorer.Identity, nil
}

// keepError records an error unless there already is one. The unused first parameter lets it take both results of
// a call directly.
func (s *sample) keepError(_ any, err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *sample) addLibrary(ctx context.Context) {
	for _, person := range []access.Caller{sampleOwner, sampleWriter, sampleDeployer, sampleReviewer} {
		s.keepError(s.Access.SignIn(ctx, person.Identity))
	}
	for _, name := range []string{"dev", "test", "prod"} {
		s.keepError(s.Environments.Create(ctx, sampleOwner, environment.New{Name: name}))
	}
	s.keepError(s.Runners.Create(ctx, sampleOwner, dispatch.New{Name: sampleRunner, Definition: dispatch.Definition{
		Kind: dispatch.Local, Description: "Makes up plans from the inputs. It runs no engine and reaches no cloud.",
		UsableBy: access.Audience{access.Everyone},
	}}))
	repository := filepath.Join(s.dir, "modules")
	commit, err := commitSampleModules(repository)
	s.keepError(nil, err)
	for _, m := range simulatedModules {
		s.keepError(s.Modules.Register(ctx, sampleOwner, module.New{
			Name: m.name, Description: m.description,
			Origin: module.Origin{Repository: source.Repository{URL: repository}, Path: m.name},
		}))
		s.keepError(s.Modules.AddVersion(ctx, sampleWriter, m.name, module.NewVersion{Version: "1.0.0", Ref: commit}))
		s.keepError(s.Modules.Approve(ctx, sampleOwner, m.name, "1.0.0", module.Verdict{}))
	}
	s.keepError(s.Modules.AddVersion(ctx, sampleWriter, "database", module.NewVersion{Version: "1.1.0", Ref: commit}))
}

func commitSampleModules(dir string) (string, error) {
	for _, m := range simulatedModules {
		code, err := sampleModules.ReadFile("sample/" + m.name + "/main.tf")
		if err != nil {
			return "", err
		}
		readme := fmt.Sprintf("# %s\n\n%s\n\nThis is a **sample**. It declares inputs and outputs, and the runner `%s` "+
			"makes up its plans.\n", m.name, m.description, sampleRunner)
		at := filepath.Join(dir, m.name)
		if err := errors.Join(os.MkdirAll(at, 0o700), os.WriteFile(filepath.Join(at, "main.tf"), code, 0o600),
			os.WriteFile(filepath.Join(at, "README.md"), []byte(readme), 0o600)); err != nil {
			return "", err
		}
	}
	repository, err := gogit.PlainInit(dir, false)
	if err != nil {
		return "", err
	}
	tree, err := repository.Worktree()
	if err != nil {
		return "", err
	}
	if err := tree.AddWithOptions(&gogit.AddOptions{All: true}); err != nil {
		return "", err
	}
	commit, err := tree.Commit("Add the sample modules", &gogit.CommitOptions{
		Author: &object.Signature{Name: "Plangate", When: time.Now()},
	})
	return commit.String(), err
}

func (s *sample) resource(name, module, inputs string) deployment.ResourceRequest {
	r := deployment.ResourceRequest{Name: name, Module: module, Version: "1.0.0"}
	s.keepError(nil, json.Unmarshal([]byte(inputs), &r.Inputs))
	return r
}

func (s *sample) addDeployments(ctx context.Context) {
	network := s.resource("network", "network", `{"address_space": ["10.20.0.0/16"]}`)
	database := func(name, size string) deployment.ResourceRequest {
		return s.resource("database", "database", fmt.Sprintf(`{"name": %q, "sku_name": %q,
			"network_id": {"$output": "network.id"}, "administrator_password": %q}`, name, size, rand.Text()))
	}
	storage := func(name, replication string) deployment.ResourceRequest {
		return s.resource(name, "storage",
			fmt.Sprintf(`{"name": "billing%s", "account_replication_type": %q}`, name, replication))
	}
	create := func(project, env, description string, resources ...deployment.ResourceRequest) operation.Detail {
		name := project + "-" + env
		s.keepError(s.Deployments.Create(ctx, sampleDeployer, deployment.New{Name: name, Resources: resources,
			Definition: deployment.Definition{
				Description: description, Environment: env, Runner: sampleRunner, Owner: project + "-team", Project: project,
			}}))
		return s.run(ctx, name, operation.Request{Kind: protocol.Plan})
	}
	s.apply(ctx,
		create("billing", "test", "Invoicing, for acceptance tests", network, database("billing-test", "B_Standard_B1ms")))
	s.apply(ctx, create("billing", "prod", "Invoicing and payments",
		network, database("billing-prod", "GP_Standard_D2s_v3"), storage("invoices", "LRS")))
	create("reports", "dev", "A sandbox for the new reports",
		s.resource("network", "network", `{"address_space": ["10.30.0.0/16"], "admin_source": "*"}`))

	const prod, anyEdition = "billing-prod", catalog.AnyEdition
	s.keepError(s.Deployments.AddResource(ctx, sampleDeployer, prod, anyEdition, storage("exports", "LRS")))
	s.keepError(s.Deployments.UpdateResource(ctx, sampleDeployer, prod, "invoices", anyEdition,
		storage("invoices", "GRS")))
	s.keepError(s.Deployments.UpdateResource(ctx, sampleDeployer, prod, "database", anyEdition,
		database("billing-prod-weu", "GP_Standard_D4s_v3")))
	s.approve(ctx, sampleReviewer, s.run(ctx, prod, operation.Request{Kind: protocol.Plan}),
		"The restore from backup is rehearsed.")
}

// run starts an operation and waits for it to end.
func (s *sample) run(ctx context.Context, name string, request operation.Request) (op operation.Detail) {
	if s.err == nil {
		op, s.err = s.Scheduler.Start(ctx, sampleDeployer, name, request, "")
	}
	for s.err == nil && !op.Status.Ended() {
		time.Sleep(10 * time.Millisecond)
		op, s.err = s.Operations.Get(ctx, sampleDeployer, name, op.Number)
		if op.Status == operation.Failed {
			s.err = errors.New(op.Message)
		}
		s.keepError(nil, ctx.Err())
	}
	return op
}

func (s *sample) approve(ctx context.Context, by access.Caller, op operation.Detail, comment string) {
	p, err := s.Operations.Plan(ctx, by, op.Deployment, op.Number)
	s.keepError(nil, err)
	ballot := operation.Ballot{Comment: comment}
	for _, finding := range p.Unwaived(rules.Review) {
		ballot.Acknowledge = append(ballot.Acknowledge, finding.ID)
	}
	s.keepError(s.Approvals.Vote(ctx, by, op.Deployment, op.Number, ballot))
}

func (s *sample) apply(ctx context.Context, planned operation.Detail) {
	s.approve(ctx, sampleReviewer, planned, "")
	s.approve(ctx, sampleOwner, planned, "")
	s.run(ctx, planned.Deployment, operation.Request{Kind: protocol.Apply, Plan: planned.Number})
}
