package console_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// These tests check that what someone types is saved or refused, and never dropped.

const sitePage = "/ui/deployments/app/resources/site"

// nextRunInputs returns the plain and the secret inputs that the first Resource gets in a plan.
func (e estate) nextRunInputs(name string) string {
	e.deployer.Start(name, operation.Request{Kind: protocol.Plan})
	call := e.NextRunner().Claimed().Job.Root.Calls[0]
	data, err := json.Marshal([]any{call.Inputs, call.Secrets})
	require.NoError(e.T, err)
	return string(data)
}

func TestAValueTypedOverAReferenceIsNotDropped(t *testing.T) {
	e := newEstate(t)
	reference := object{"$output": "other.id"}
	e.deployer.Deploy("app", devtest.Definition("test"),
		devtest.Resource("site", "web", object{"note": reference, "password": reference}),
		devtest.Resource("other", "web", nil))
	b := e.browse(t, "deployer", sitePage)

	b.fill("note", "typed")
	b.fill("password", "a new password")
	b.press("Save")
	b.see("Fix 2 marked fields", "This has both a value and an output")
	assert.Equal(t, 1, e.get("app").Revision.Number)

	b.fill("Output for note", "")
	b.fill("Output for password", "")
	b.press("Save")
	b.see("Revision 2")
	assert.Regexp(t, `"note":"typed".*a new password`, e.nextRunInputs("app"))
}

func TestPastedTextIsNotIgnoredBySave(t *testing.T) {
	e := newEstate(t)
	e.deploy("app")
	b := e.browse(t, "deployer", sitePage)

	b.press("Paste .tfvars or JSON")
	b.fill("Variables", "note = \"pasted\"\npassword = \"a pasted password\"")
	b.press("Save")
	b.see("Nothing has been saved yet")
	assert.Equal(t, "pasted", b.value("note"))

	b.fill("note", "corrected")
	b.press("Save")
	b.see("Revision 2")
	assert.Regexp(t, `"note":"corrected".*a pasted password`, e.nextRunInputs("app"))
}

func TestAnEmptyTextComesBackAsABoxThatTakesText(t *testing.T) {
	e := newEstate(t)
	e.deployer.Deploy("app", devtest.Definition("test"),
		devtest.Resource("site", "web", object{"note": "", "labels": object{"team": "", "tier": ""}}))
	b := e.browse(t, "deployer", sitePage)

	b.fill("labels, team", "billing")
	b.press("Save")
	b.see("Revision 2")
	assert.JSONEq(t, `[{"note": "", "labels": {"team": "billing", "tier": ""}}, null]`, storedInputs(e.World, "site"))
}

func TestEditsOfDifferentResourcesDoNotConflict(t *testing.T) {
	e := newEstate(t)
	e.deployer.Deploy("app", devtest.Definition("test"), devtest.Resource("site", "web", nil),
		devtest.Resource("other", "web", nil))
	b := e.browse(t, "deployer", sitePage)

	e.admin.Must("PUT /deployments/app/resources/other", devtest.Resource("other", "web", object{"note": "theirs"}))
	b.fill("note", "mine")
	b.press("Save")
	b.see("Revision 3")
	assert.Contains(t, storedInputs(e.World, "site"), "mine")
	assert.Contains(t, storedInputs(e.World, "other"), "theirs")
}

func TestTheSecondEditorOfAPolicyIsShownTheFirstOnesRule(t *testing.T) {
	e := newEstate(t)
	files := func(rule string) object { return object{"policy.rego": "package main\n" + rule} }
	e.admin.Must("POST /guardrails", object{"name": "sizes", "files": files(`deny contains "old" if false`)})
	b := e.browse(t, "policy-admin", "/ui/guardrails/sizes/edit")

	e.admin.Must("POST /guardrails/sizes/versions", object{"files": files(`deny contains "theirs" if false`)})
	b.fill("Files, policy.rego", "package main\ndeny contains \"mine\" if false")
	b.press("Test and save")
	b.see("yours has not been saved", "What admin changed in version 2", `+deny contains "theirs" if false`)
	assert.Contains(t, b.value("Files, policy.rego"), "mine")
	assert.Equal(t, 2, devtest.Answer[guardrail.Guardrail](e.admin, "GET /guardrails/sizes", nil).Latest)
}

func TestAStalePageLiftsNoNewerFreeze(t *testing.T) {
	e := newEstate(t)
	b := e.browse(t, "admin", "/ui/")
	for record, page := range map[string]string{"/tenant": "tenant", "/environments/prod": "environments"} {
		e.admin.Must("PUT "+record+"/freeze", object{"reason": "Year end"})
		b.visit("/ui/settings/" + page)
		b.press("Lift the freeze")
		b.see("Lift it", "By admin, until someone lifts it: Year end") // The page before names the freeze too.

		e.admin.Must("PUT "+record+"/freeze", object{"reason": "An incident"})
		b.press("Lift it")
		b.see("so nothing was done", "An incident")
		require.NotNil(t, devtest.Answer[object](e.admin, "GET "+record, nil)["freeze"])

		b.press("Lift it")
		b.see("Active")
		assert.Nil(t, devtest.Answer[object](e.admin, "GET "+record, nil)["freeze"])
	}
}

func TestARestoreKeepsForgetAsForgetAndFirstSaysWhatItRemoves(t *testing.T) {
	e := newEstate(t)
	e.applied("app")
	site := e.get("app").Resources[0].Address
	e.deployer.Must("DELETE /deployments/app/resources/site?mode=forget", nil)
	e.deployer.Must("POST /deployments/app/revisions/1/restore", nil)
	e.deployer.Must("POST /deployments/app/resources", devtest.Resource("later", "web", nil))

	b := e.browse(t, "deployer", "/ui/deployments/app/revisions/2/restore")
	assert.Regexp(t, "What this removes .* site Forgotten .* later Destroyed", b.text())
	b.press("Restore")
	b.see("Revision 5", "module.site")
	assert.Equal(t, []string{site}, e.get("app").Forgetting)
}

func TestRotatingAConnectionShowsWhatIsStored(t *testing.T) {
	e := newEstate(t)
	e.fromGitHub(t)
	b := e.browse(t, "admin", "/ui/settings/connections/github/rotate")
	assert.Regexp(t, "Stored now .*Secrets Token Expires 31 Mar 2090, 12:00 UTC", b.text())
}
