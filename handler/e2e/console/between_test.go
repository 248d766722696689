package console_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const subnetID = "/subscriptions/0b1f6471-1bf0-4dda-aec3-cb9272f09590/resourceGroups/shop/providers/" +
	"Microsoft.Network/virtualNetworks/main/subnets/web"

// addNetwork applies "network", which has one object and the output site.id.
func (e estate) addNetwork() {
	planned := e.approver.Approve(e.planned("network"))
	resource := e.get("network").Resources[0]
	address := resource.Address + ".terraform_data.this"
	e.run("network", devtest.ApplyOf(planned), e.inside("network", devtest.Creating("x")), protocol.Result{
		Outcome: protocol.Succeeded, Changes: []protocol.ChangeResult{{Address: address, Progress: protocol.Finished}},
		Outputs: map[string]map[string]protocol.Output{
			strings.TrimPrefix(resource.Address, "module."): {"id": {Value: json.RawMessage(`"subnet-1"`)}},
		},
		Inventory: &protocol.Inventory{Objects: []protocol.Object{
			{Address: address, Type: "azurerm_subnet", ID: subnetID, Name: "web", Location: "norwayeast"},
		}},
	})
}

// addWhatLiesBetween adds a plan that takes an output, is promoted and runs a step, in a deployment with an end date.
func (e estate) addWhatLiesBetween() {
	e.addNetwork()
	e.admin.Must("POST /steps", object{"name": "scan", "when": "after_plan", "script": "checkov -f plan.json"})
	definition := devtest.Definition("test")
	definition["promote_from"], definition["expires_at"] = "network", e.Clock.Now().AddDate(0, 1, 0)
	e.deployer.Deploy("later", definition,
		devtest.Resource("site", "web", object{"note": object{"$output": "site.id", "deployment": "network"}}))
	definition = devtest.Definition("test")
	definition["share_outputs_with"] = []string{"later"}
	e.deployer.Must("PUT /deployments/network", definition)
	e.PlayPlan("later", e.inside("later", devtest.Creating("x")))
}

func TestAnOutputIsSharedAndUsedThroughTheForms(t *testing.T) {
	e := newEstate(t)
	e.addNetwork()
	e.deploy("app")
	v := signIn(e.World, "deployer")
	v.submit("/ui/deployments/app/resources/site", "f.inputs.note:output", "network/site.id", "also", "true")
	assert.Contains(t, textOf(v.get("/ui/deployments/app").body), "network does not share its outputs with it")
	shared := v.submit("/ui/deployments/network/share", "f.share_outputs_with.0", "app")
	assert.Regexp(t, `Used by .* app test site\.id`, textOf(shared.body))

	before := e.get("app")
	v.submit("/ui/deployments/app/resources/site", "also", "true")
	assert.Equal(t, before, e.get("app"), "the form shows the reference, and keeps it")
	v.submit("/ui/deployments/network/edit", "f.description", "An edit")
	review := textOf(v.get(pageOf(e.PlayPlan("app", devtest.Creating("x")))).body)
	assert.Regexp(t, `Values from other deployments .* network/site\.id "subnet-1" network #2`, review)
}

func TestARootModulesVariableRefersOnlyToAnotherDeployment(t *testing.T) {
	e := newEstate(t)
	e.addNetwork()
	e.fromGitHub(t)
	v, page := signIn(e.World, "deployer"), "/ui/deployments/infra/variables"
	refused := v.post(page, append([]string{"f.variables.note:output", "site.id"}, fieldsOf(v.get(page))...)...)
	assert.Contains(t, textOf(refused.body), "Write the other deployment, a slash and its output")

	v.submit(page, "f.variables.password", "secret-of-its-own")
	v.submit(page, "f.variables.password:output", "network/site.id")
	v.submit(page)
	definition := e.get("infra").Definition
	assert.JSONEq(t, `{"$output": "site.id", "deployment": "network"}`, string(definition.Variables["password"]))
	assert.Empty(t, definition.SecretVariables)
}

func TestAPromotionIsOneButtonAndItsReviewComparesThePlans(t *testing.T) {
	e := newEstate(t)
	e.applied("app-test")
	e.deploy("app-prod")
	v := signIn(e.World, "deployer")
	v.submit("/ui/deployments/app-prod/edit", "f.promote_from", "app-test")
	b := e.browse(t, "deployer", "/ui/promotions")
	b.see("web 1.0.0")
	b.press("Promote from app-test")
	e.NextRunner().Claimed().Submit(e.inside("app-prod", devtest.Creating("y")))
	b.see("The same 1 change as in app-test.")
}

func TestAPortalLinkLeadsToTheDeployment(t *testing.T) {
	e := newEstate(t)
	e.addNetwork()
	v := signIn(e.World, "viewer")
	pasted := url.QueryEscape("https://portal.azure.com/#@example.com/resource" + strings.ToUpper(subnetID) + "/overview")
	assert.Regexp(t,
		`Deployment network test .* module\.site\.terraform_data\.this .* the module web 1\.0\.0 .*Approved by approver`,
		textOf(v.get("/ui/objects?search="+pasted).body))
	assert.Contains(t, textOf(v.get("/ui/objects?search=NORWAY").body), "web norwayeast network")
	assert.Contains(t, textOf(v.get("/ui/deployments/network/objects").body), subnetID)
}

func TestAnEndDateIsSetAndRemovedWithoutARevision(t *testing.T) {
	e := newEstate(t)
	e.deploy("app")
	v := signIn(e.World, "deployer")
	shown := v.submit("/ui/deployments/app/end-date", "f.expires_at", "2090-03-31T17:00")
	assert.Contains(t, textOf(shown.body), "It ends on 31 Mar 2090, 17:00 UTC")
	assert.Equal(t, 1, e.get("app").Revision.Number)
	v.submit("/ui/deployments/app/edit", "f.description", "An edit")
	assert.Equal(t, 2090, e.get("app").ExpiresAt.Year())
	v.submit("/ui/deployments/app/end-date", "f.expires_at", "")
	assert.True(t, e.get("app").ExpiresAt.IsZero())
}
