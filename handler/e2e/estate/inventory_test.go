package estate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/inventory"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	group   = "/subscriptions/0b1f6471-1bf0-4dda-aec3-cb9272f09590/resourceGroups/Shop"
	network = group + "/providers/Microsoft.Network/virtualNetworks/Main"
)

func find(by devtest.Person, parameter, text string) []inventory.Found {
	by.T.Helper()
	return devtest.Answer[store.Page[inventory.Found]](by, "GET /objects?"+parameter+"="+url.QueryEscape(text), nil).Items
}

// report applies a deployment whose runner reports some objects.
func (e *estate) report(name string, objects []protocol.Object) {
	e.T.Helper()
	plan := devtest.Creating(fmt.Sprint(e.get(name).Operations))
	e.deployer.Start(name, devtest.ApplyOf(e.PlayPlan(name, plan)))
	r := e.NextRunner().Claimed()
	require.True(e.T, r.Submit(plan))
	r.Finish(protocol.Result{Outcome: protocol.Succeeded, Inventory: &protocol.Inventory{Objects: objects}})
}

// outsider returns someone whose only role is to view one environment.
func (e *estate) outsider(environment string) devtest.Person {
	e.T.Helper()
	e.grant("newcomer", "viewer", environment)
	return e.As("newcomer")
}

func TestAnIDOrAPortalLinkLeadsToTheDeploymentAndThoseWhoChangedIt(t *testing.T) {
	e := newEstate(t)
	e.create("network", "live", variables(object{"id": network}))
	e.ship("network")
	for _, pasted := range []string{
		network, " " + strings.ToUpper(network) + "/\n",
		"https://portal.azure.com/#@example.onmicrosoft.com/resource" + network + "/overview",
		"https://portal.azure.com/#view/HubsExtension/ResourceMenuBlade/~/subnets/id/" + url.QueryEscape(network),
	} {
		found := find(e.deployer, "id", pasted)
		require.Len(t, found, 1, pasted)
		assert.Equal(t, []string{"network", network}, []string{found[0].Deployment, found[0].ID})
		assert.Contains(t, found[0].Source, "//layer at commit "+e.repo.Git("rev-parse", "HEAD")[:12])
		change := found[0].LastChange
		assert.Equal(t, []any{2, "deployer", "approver"},
			[]any{change.Operation, change.RequestedBy.ID, change.Approvers[0].ID})
	}
	assert.Empty(t, find(e.deployer, "id", group))
	assert.Len(t, find(e.deployer, "search", "VIRTUALnetworks"), 1)
	e.deployer.Refused("invalid_input", "GET /objects?id=Main", nil)

	outsider := e.outsider("free")
	assert.Empty(t, find(outsider, "id", network))
	assert.Empty(t, find(outsider, "search", "Main"))
	outsider.Refused("forbidden", "GET /deployments/network/objects", nil)

	e.admin.Must("PUT /environments/live", object{"gates": object{"approvals": 0}})
	e.admin.Must("DELETE /deployments/network?abandon=true", nil)
	e.create("other", "free", variables(object{"id": network}))
	e.ship("other")
	e.update("other", variables(object{"id": network, "a": 1}))
	assert.Empty(t, findings(e.deployer, e.run("other", aPlan), "shared-object"), "a deleted deployment has no objects")
}

func TestAPlanThatTouchesAnotherDeploymentsObjectNeedsReview(t *testing.T) {
	e := newEstate(t)
	e.create("network", "live", variables(object{"id": network}))
	e.create("copy", "free", variables(object{"id": strings.ToLower(network)}))
	e.ship("network", "copy")
	e.update("copy", variables(object{"id": strings.ToLower(network), "a": 1}))
	planned := e.run("copy", aPlan)
	want := "review: This plan changes `" + strings.ToLower(network) + "`, which another deployment manages too. " +
		"Each would undo the other's changes, so have one of them forget the object."
	assert.Equal(t, []string{want}, findings(e.outsider("free"), planned, "shared-object"))
	assert.Equal(t, []string{want + " The other is network, in live."}, findings(e.deployer, planned, "shared-object"))
	e.deployer.Refused("approval_required", "POST /deployments/copy/operations", devtest.ApplyOf(planned))
	assert.Len(t, findings(e.deployer, e.run("copy", aDestroy), "shared-object"), 1)
}

func TestOnlyAUniqueIDOfTheSameTypeIsTheSameObject(t *testing.T) {
	e := newEstate(t)
	e.create("network", "free", nil)
	e.report("network", []protocol.Object{
		{Address: "azurerm_subnet.one", Type: "azurerm_subnet", ID: network + "/subnets/one"},
		{Address: "random_pet.one", Type: "random_pet", ID: "happy-cat"},
	})
	e.create("app", "free", nil)
	importing := func(kind, id string) []string {
		plan := e.marshal(object{
			"format_version": "1.2", "terraform_version": "1.11.5", "planned_values": object{},
			"resource_changes": []object{{
				"address": kind + ".this", "mode": "managed", "type": kind, "name": "this", "change": object{
					"actions": []string{"no-op"}, "importing": object{"id": id}, "before": object{"id": id}, "after": object{"id": id},
				},
			}},
		})
		return findings(e.deployer, e.PlayPlan("app", json.RawMessage(plan)), "shared-object")
	}
	assert.Len(t, importing("azurerm_subnet", network+"/subnets/ONE"), 1)
	assert.Empty(t, importing("azurerm_subnet_route_table_association", network+"/subnets/one"))
	assert.Empty(t, importing("random_pet", "happy-cat"))
}

func TestADriftCheckRefreshesTheInventory(t *testing.T) {
	e := newEstate(t)
	e.create("network", "free", variables(object{"id": network}))
	e.ship("network")
	e.deployer.Start("network", operation.Request{Kind: operation.Drift})
	r := e.NextRunner().Claimed()
	require.True(t, r.Job.ReportInventory)
	r.SubmitReport(protocol.PlanReport{
		Plan: devtest.Creating("a"), SavedPlan: devtest.SavedPlan, Inventory: &protocol.Inventory{},
	})
	assert.Empty(t, find(e.deployer, "id", network))
}

func TestALookUpCostsTheSameHoweverManyObjectsThereAre(t *testing.T) {
	var calls atomic.Int64
	e := newEstate(t, func(o *devtest.Options) {
		o.Store = store.Intercept(storetest.New(t), func(_ context.Context, _ store.Call, do func() error) error {
			calls.Add(1)
			return do()
		})
	})
	few, many := 10, 1000
	if testenv.Long() {
		few, many = 1000, 100_000
	}
	total := 0
	costWith := func(objects int) int64 {
		for total < objects {
			name, batch := fmt.Sprint("part-", total), make([]protocol.Object, min(objects-total, inventory.MaxObjects))
			for i := range batch {
				batch[i] = protocol.Object{Address: fmt.Sprint("a.b", i), Type: "a", ID: fmt.Sprint(network, total+i)}
			}
			e.create(name, "free", nil)
			e.report(name, batch)
			total += len(batch)
		}
		require.Len(t, find(e.deployer, "id", fmt.Sprint(network, total-1)), 1)
		before := calls.Load()
		require.Len(t, find(e.deployer, "id", network+"7"), 1)
		return calls.Load() - before
	}
	cost := costWith(few)
	t.Logf("a look-up takes %d calls", cost)
	assert.Equal(t, cost, costWith(many))
}
