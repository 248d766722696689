package ci

import (
	"context"
	"maps"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/adapter/arm/armtest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/runner/callback"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
)

const (
	billing       = "billing"
	newOperation  = "POST /deployments/" + billing + "/operations"
	containerName = "tfstate"
)

var aPlan = operation.Request{Kind: protocol.Plan}

// addContainer registers a container in a protected account of the same name.
func (w *world) addContainer(name string) *armtest.Account {
	at := arm.Container{
		SubscriptionID: w.identity.SubscriptionID, ResourceGroup: "rg-state", Account: name, Name: containerName,
	}
	account := armtest.New(at)
	w.cloud.MountResource(at.AccountID(), account)
	w.admin().Must("POST /state-containers", object{
		"name": name, "usable_by": everyone, "subscription_id": at.SubscriptionID, "resource_group": at.ResourceGroup,
		"storage_account": at.Account, "container": at.Name,
	})
	return account
}

// publishExample approves the starter's example as the module "group", read through the platform's API.
func (w *world) publishExample() {
	repo, admin := w.ci.repository(), w.admin()
	admin.Must("POST /modules", object{
		"name": "group", "repository": object{"url": repo.url, "connection": "ci"}, "path": exampleModule,
	})
	admin.Release("group", "1.0.0", repo.at)
}

// definition returns a definition with the connection "main" and the container "state". Changes replace whole fields.
func definition(changes object) object {
	d := object{
		"environment": "prod", "runner": "ci", "owner": "platform", "project": "tests",
		"state":       object{"container": "state", "alias": "main"},
		"connections": object{"main": object{"connection": "main"}},
	}
	maps.Copy(d, changes)
	return d
}

// group returns the Resource for the resource group rg-ALIAS, made through that alias.
func group(alias string) object {
	resource := devtest.Resource(alias, "group", object{"name": "rg-" + alias, "location": "westeurope"})
	resource["aliases"] = object{"azurerm": alias}
	return resource
}

// deployBilling creates a deployment of one resource group, and returns its principal and its state's account.
func (w *world) deployBilling() (cloudtest.Principal, *armtest.Account) {
	principal := w.connectAzure("main", cloudtest.Principal{SubscriptionID: w.identity.SubscriptionID})
	account := w.addContainer("state")
	w.publishExample()
	w.deployer().Deploy(billing, definition(nil), group("main"))
	return principal, account
}

// simulatedRun is a run that the test simulates, with the real protocol and no engine.
type simulatedRun struct {
	*callback.Client
	job
	w           *world
	nonce       string
	input       protocol.Job
	credentials protocol.Credentials
}

func (w *world) play(j job) *simulatedRun {
	p := &simulatedRun{job: j, w: w, nonce: j.inputs["nonce"]}
	var err error
	p.Client, err = callback.New(w.url, j.inputs["handle"],
		callback.TokenFunc(func(context.Context) (string, error) { return p.token(), nil }))
	require.NoError(w.t, err)
	p.RetryTimeout, p.Run = 0, j.id
	return p
}

func (w *world) lastRun() job {
	w.t.Helper()
	runs := w.ci.runs()
	require.NotEmpty(w.t, runs)
	return runs[len(runs)-1]
}

// start has the deployer start an operation, and returns it with its run.
func (w *world) start(request operation.Request) (operation.Detail, *simulatedRun) {
	w.t.Helper()
	op := w.deployer().Start(billing, request)
	return op, w.play(w.lastRun())
}

func (p *simulatedRun) tryClaim() error {
	t, key, handle := p.w.t, devtest.Key(), p.inputs["handle"]
	answer, err := p.Claim(t.Context(), p.nonce, key.Public())
	if err == nil {
		require.NoError(t, key.Open(answer.Input, handle, protocol.PurposeInput, p.w.now(), &p.input))
		require.NoError(t, key.Open(answer.Credentials, handle, protocol.PurposeCredentials, p.w.now(), &p.credentials))
		p.nonce = answer.Nonce
	}
	return err
}

func (p *simulatedRun) claim() *simulatedRun {
	p.w.t.Helper()
	require.NoError(p.w.t, p.tryClaim())
	return p
}

// submit sends a fixed plan, and reports whether the response holds a grant.
func (p *simulatedRun) submit() (granted bool) {
	p.w.t.Helper()
	report := protocol.PlanReport{Plan: devtest.Creating("a"), SavedPlan: devtest.SavedPlan}
	answer, err := p.Plan(p.w.t.Context(), p.nonce, report)
	require.NoError(p.w.t, err)
	p.nonce = answer.Nonce
	return answer.Grant != ""
}

func (p *simulatedRun) finish(result protocol.Result) {
	p.w.t.Helper()
	require.NoError(p.w.t, p.Result(p.w.t.Context(), p.nonce, result))
}

// approvedPlan simulates a plan, and approves it.
func (w *world) approvedPlan() operation.Detail {
	w.t.Helper()
	op, run := w.start(aPlan)
	run.claim().submit()
	return w.as("approver").Approve(w.expect(op, operation.Planned))
}

// expect returns the current state of an operation, and checks its status.
func (w *world) expect(op operation.Detail, want operation.Status) operation.Detail {
	w.t.Helper()
	op = w.deployer().Reread(op)
	require.Equal(w.t, want, op.Status, op.Message)
	return op
}
