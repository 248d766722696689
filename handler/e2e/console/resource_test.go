package console_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const resourcePage = "/ui/deployments/app/resources/app"

func storedInputs(w *devtest.World, name string) string {
	r := devtest.Answer[deployment.Resource](w.As("viewer"), "GET /deployments/app/resources/"+name, nil)
	data, err := json.Marshal([]any{r.Inputs, r.SecretInputs})
	require.NoError(w.T, err)
	return string(data)
}

func TestASecretIsKeptReplacedOrRemovedButNeverShown(t *testing.T) {
	t.Parallel()
	w := deployed(t, devtest.Object{"password": "first-secret"})
	v := signIn(w, "deployer")
	save := func(fields ...string) answer {
		return v.post(resourcePage, append(fields, "f.name", "app", "also", "true")...)
	}
	assert.NotContains(t, v.get(resourcePage).body, "first-secret")

	refused := save("f.inputs.password", "second-secret", "f.inputs.size", "many")
	assert.Equal(t, http.StatusUnprocessableEntity, refused.status)
	assert.Contains(t, refused.body, `value="many"`)
	assert.NotContains(t, refused.body, "second-secret")
	assert.NotContains(t, save("edit", "paste", "pasted", `password = "second-secret"`).body, "second-secret")

	save("f.inputs.size", "2")
	assert.JSONEq(t, `[{"size": 2}, {"password": null}]`, storedInputs(w, "app"))
	save("f.inputs.password", "second-secret")
	w.As("deployer").Start("app", operation.Request{Kind: protocol.Plan})
	runner := w.NextRunner().Claimed()
	sent, err := json.Marshal(runner.Job.Root.Calls[0].Secrets)
	require.NoError(t, err)
	assert.Contains(t, string(sent), "second-secret")
	runner.Submit(devtest.Creating("x"))
	save("f.inputs.password:clear", "on")
	assert.JSONEq(t, `[null, null]`, storedInputs(w, "app"))
}

func TestAnInputCanReferToAnotherResourcesOutput(t *testing.T) {
	t.Parallel()
	w := deployed(t, nil)
	v, page := signIn(w, "deployer"), "/ui/deployments/app/add?module=app&version=1.0.0"
	assert.Contains(t, v.get(page).body, `<option value="app.id">`)
	assert.Contains(t, textOf(v.post(page, "f.name", "next", "f.inputs.note:output", "gone.id").body),
		`no Resource "gone"`)
	v.post(page, "f.name", "next", "f.inputs.note:output", "app.id", "also", "true")
	assert.JSONEq(t, `[{"note": {"$output": "app.id"}}, null]`, storedInputs(w, "next"))

	const edit = "/ui/deployments/app/resources/next"
	v.submit(edit, "f.inputs.note:output", `app.id["a b"].ids[0]`, "also", "true")
	v.submit(edit, "f.inputs.size", "2", "also", "true")
	assert.JSONEq(t, `[{"note": {"$output": "app.id[\"a b\"].ids[0]"}, "size": 2}, null]`, storedInputs(w, "next"))
}

func TestAnEditOfAnOlderRevisionIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	w := deployed(t, nil)
	v := signIn(w, "deployer")
	v.post(resourcePage, "edition", "1", "f.name", "app", "f.inputs.size", "2", "also", "true")
	late := v.post(resourcePage, "edition", "1", "f.name", "app", "f.inputs.size", "33", "also", "true")
	assert.Equal(t, http.StatusPreconditionFailed, late.status)
	assert.Contains(t, late.body, `value="33"`)
	assert.JSONEq(t, `[{"size": 2}, null]`, storedInputs(w, "app"))
}

func TestAnEndedSessionLeavesTheFormInPlace(t *testing.T) {
	t.Parallel()
	v := newVisitor(t, devtest.New(t, devtest.Options{}).URL)
	assert.Equal(t, "/ui/signin?next="+url.QueryEscape(planPage),
		v.with("Referer", v.url+planPage).post(planPage+"/cancel").path)
	got := v.with("HX-Request", "true").post("/ui/new/deployment")
	assert.Equal(t, http.StatusUnauthorized, got.status)
	assert.Equal(t, "#alerts", got.header.Get("HX-Retarget"))
}
