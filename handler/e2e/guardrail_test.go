package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/guardrail"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
	"github.com/plangate/plangate/handler/internal/workflow/backtesting"
)

// forbidding returns a bundle that denies the inputs for which a condition on value holds.
func forbidding(condition string) object {
	return object{"main.rego": `package main
deny contains {"msg": message, "address": c.address} if {
	some c in input.resource_changes
	value := c.change.after.input
	message := sprintf("%s is not allowed in %s", [value, input.plangate.environment])
	` + condition + `
}`}
}

func TestGuardrailsJudgeAnApplysFreshPlanAsTheyAreThen(t *testing.T) {
	s := newScene(t, "test")
	planned := s.approved()
	s.admin.Must("POST /guardrails", object{"name": "words", "level": "review", "files": forbidding(`value == "a"`)})

	unread := s.PlayApply(planned, devtest.Creating("a"))
	require.Equal(t, operation.Stopped, unread.Status)
	assert.Equal(t, "has not acknowledged the findings as they are now", unread.Review.Votes[0].Discounted)
	s.approver.Refused("unacknowledged", "POST "+devtest.At(unread, "approvals"), nil)
	s.approver.Approve(unread)

	s.admin.Must("PUT /guardrails/words", object{"level": "block", "parameters": object{"why": "audit"}})
	blocked := s.PlayApply(unread, devtest.Creating("a"))
	assert.Contains(t, blocked.Message, "a guardrail blocks the plan")
	assert.Contains(t, s.deployer.Read(blocked).Guardrails,
		report.Evaluated{Name: "words", Version: "1", Level: rules.Block, Parameters: json.RawMessage(`{"why":"audit"}`)})
	s.approver.Refused("blocked", "POST "+devtest.At(blocked, "approvals"), nil)
	s.deployer.Refused("blocked", operations, devtest.ApplyOf(planned))
}

func TestAGuardrailThatErrorsBlocksEvenIfItOnlyAdvises(t *testing.T) {
	s := newScene(t, "dev")
	conflict := "package main\nx := 1 if input.format_version\nx := 2 if input.format_version\n" +
		"deny contains \"no\" if x == 3\n"
	s.admin.Must("POST /guardrails", object{"name": "broken", "level": "advise", "files": object{"main.rego": conflict}})
	assert.Equal(t, operation.Blocked, s.PlayPlan("app", devtest.Creating("a")).Status)
}

func TestAVersionMustCompileAndPassItsTestsAndNeverChanges(t *testing.T) {
	s := newScene(t, "test")
	s.deployer.Refused("forbidden", "POST /guardrails", object{"name": "words", "files": forbidding("true")})
	s.admin.Must("POST /guardrails", object{"name": "words", "files": forbidding(`value == "a"`)})
	const versions = "POST /guardrails/words/versions"
	s.Unchanged(func() {
		failing := with(forbidding("true"), "main_test.rego", "package main\ntest_never if false\n")
		assert.ErrorContains(t, s.admin.Try(versions, object{"files": failing}, nil), "test_never")
		assert.ErrorContains(t, s.admin.Try(versions, object{"files": forbidding("nonsense(")}, nil), "main.rego:")
		s.admin.Refused("builtin", "POST /guardrails/required-tags/versions", object{"files": forbidding("true")})
		s.admin.Refused("name_taken", "POST /guardrails", object{"name": "open-ingress", "files": forbidding("true")})
		s.admin.Refused("invalid_input", "PUT /guardrails/words", object{"version": 2})
		s.admin.Refused("invalid_input", "PUT /guardrails/allowed-regions", object{})
	})

	s.admin.Must("DELETE /guardrails/words", nil)
	again := devtest.Answer[guardrail.Guardrail](s.admin, "POST /guardrails",
		object{"name": "words", "files": forbidding("true")})
	assert.Equal(t, 2, again.Version)
	first := devtest.Answer[guardrail.Version](s.deployer, "GET /guardrails/words/versions/1", nil)
	assert.Contains(t, first.Files["main.rego"], `value == "a"`)
}

func TestAScopeLimitsAGuardrailToEnvironmentsOrDeployments(t *testing.T) {
	s := newScene(t, "test")
	s.deployer.Deploy("named", devtest.Definition("dev"))
	s.deployer.Deploy("free", devtest.Definition("dev"))
	scope := object{"environments": []string{"test"}, "deployments": []string{"named"}}
	s.admin.Must("POST /guardrails", object{"name": "words", "scope": scope, "files": forbidding("true")})
	for name, want := range map[string]operation.Status{
		"app": operation.Blocked, "named": operation.Blocked, "free": operation.Planned,
	} {
		assert.Equal(t, want, s.PlayPlan(name, devtest.Creating("a")).Status, name)
	}
}

func TestAWaiverNeedsASecondPersonIsShownAndExpires(t *testing.T) {
	s := newScene(t, "test")
	s.deployer.Deploy("other", devtest.Definition("test"))
	s.admin.Must("POST /guardrails", object{"name": "words", "files": forbidding("true")})
	request := guardrail.WaiverRequest{
		Guardrail:  "words",
		Deployment: "app",
		Address:    "terraform_data.*",
		Reason:     "Until March",
		ExpiresAt:  s.Clock.Now().Add(day),
	}
	grant := "POST /waivers/" + devtest.Answer[guardrail.Waiver](s.admin, "POST /waivers", request).Name + "/grant"
	assert.Equal(t, operation.Blocked, s.PlayPlan("app", devtest.Creating("a")).Status, "a request lifts nothing")
	s.admin.Refused("own_request", grant, nil)
	s.deployer.Refused("forbidden", grant, nil)
	s.As("policy-admin").Must(grant, nil)

	assert.Equal(t, operation.Blocked, s.PlayPlan("other", devtest.Creating("a")).Status)
	planned := s.approved()
	assert.Equal(t, "Until March", s.deployer.Read(planned).Findings[0].Waiver.Reason)

	s.Clock.Advance(day)
	assert.Equal(t, operation.Stopped, s.PlayApply(planned, devtest.Creating("a")).Status, "before any timer has run")
	s.Pass(time.Minute)
	assert.Contains(t, actions(s.admin, "/evidence"), "waiver.expired")
}

func TestABacktestListsWhatAVersionWouldNewlyBlockOrFree(t *testing.T) {
	s := newScene(t, "test")
	s.admin.Must("POST /guardrails", object{"name": "words", "files": forbidding(`value in {"old", "both"}`)})
	for _, value := range []string{"old", "new", "both", "neither"} {
		s.deployer.Deploy(value, devtest.Definition("dev"))
		s.PlayPlan(value, devtest.Creating(value))
	}
	s.admin.Must("POST /guardrails/words/versions", object{"files": forbidding(`value in {"new", "both"}`)})

	s.Unchanged(func() {
		result := devtest.Answer[backtesting.Backtest](s.admin, "POST /guardrails/words/backtest", object{"version": 2})
		assert.Equal(t, 4, result.Judged)
		require.Len(t, result.NewlyBlocked, 1)
		require.Len(t, result.Freed, 1)
		assert.Equal(t, "new is not allowed in dev", result.NewlyBlocked[0].Findings[0].Message)
		assert.Equal(t, "old", result.Freed[0].Deployment)
	})
	assert.Equal(t, operation.Planned, s.PlayPlan("new", devtest.Creating("new")).Status, "version 2 does not judge yet")
	s.admin.Must("PUT /guardrails/words", object{"version": 2})
	assert.Equal(t, operation.Blocked, s.PlayPlan("new", devtest.Creating("new")).Status)
}

func TestAPostedPlanGetsTheReportOfCheckHoldsNoSecretAndExpires(t *testing.T) {
	s := newScene(t, "test")
	document := plantest.JSON(t, "azure-create", "tofu")
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(document)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	posted := devtest.Answer[guardrail.Submission](s.deployer.With("Content-Encoding", "gzip"), "POST /plans", &packed)

	check := exec.CommandContext(t.Context(), testenv.Binary(t), "check", "--output", "json", "-")
	check.Stdin = bytes.NewReader(document)
	printed, _ := check.Output()
	assert.Equal(t, 1, check.ProcessState.ExitCode())
	answered, err := json.Marshal(posted.Report)
	require.NoError(t, err)
	assert.JSONEq(t, string(printed), string(answered))
	assert.Equal(t, posted, devtest.Answer[guardrail.Submission](s.deployer, "GET /plans/"+posted.ID, nil))

	s.admin.Must("POST /guardrails", object{"name": "tattle", "files": object{
		"main.rego": "package main\nwarn contains json.marshal([input.variables, input.configuration])\n",
	}})
	told := devtest.Answer[json.RawMessage](s.deployer, "POST /plans?deployment=app", bytes.NewReader(document))
	assert.Contains(t, string(told), "[redacted]")
	assert.NotContains(t, string(told), plantest.Canary)
	assert.ErrorContains(t,
		s.deployer.Try("POST /plans", `{"version": 4, "serial": 1, "lineage": "x", "resources": []}`, nil), "state")
	s.deployer.Refused("invalid_input", "POST /plans?environment=prdo", devtest.Creating("a"))

	s.Pass(7 * day)
	s.Clock.Advance(-7 * day)
	s.deployer.Refused("not_found", "GET /plans/"+posted.ID, nil)
}

func TestAnUpdateKeepsTheParametersAndScopeThatItDoesNotGive(t *testing.T) {
	s := newScene(t, "test")
	s.admin.Refused("invalid_input", "POST /guardrails",
		object{"name": "words", "scope": object{"environments": []string{"prd"}}, "files": forbidding("true")})
	created := devtest.Answer[guardrail.Guardrail](s.admin, "POST /guardrails", object{
		"name": "words", "scope": object{"environments": []string{"prod"}}, "parameters": object{"word": "a"},
		"files": forbidding("value == input.plangate.parameters.word; not input.nowhere"),
	})
	assert.Contains(t, strings.Join(created.Warnings, ""), "nowhere")

	s.admin.Must("PUT /guardrails/words", object{"version": 1})
	assert.Equal(t, operation.Planned, s.PlayPlan("app", devtest.Creating("a")).Status)
	s.admin.Must("PUT /guardrails/words", object{"scope": object{}})
	assert.Equal(t, operation.Blocked, s.PlayPlan("app", devtest.Creating("a")).Status)
}

func TestAnInstanceCompilesAVersionOnce(t *testing.T) {
	s := newScene(t, "test")
	s.admin.Must("POST /guardrails", object{"name": "words", "files": forbidding("true")})
	var reads atomic.Int64
	second := devtest.New(t, devtest.Options{Dir: s.Dir, Store: store.Intercept(s.Store,
		func(_ context.Context, call store.Call, do func() error) error {
			if strings.Contains(call.Place, "/guardrails/") {
				reads.Add(1)
			}
			return do()
		})})
	for range 3 {
		assert.Equal(t, operation.Blocked, second.PlayPlan("app", devtest.Creating("a")).Status)
	}
	assert.EqualValues(t, 1, reads.Load())
}

func TestADeletedGuardrailsWaiverLiftsNoNamesake(t *testing.T) {
	s := newScene(t, "test")
	words := object{"name": "words", "files": forbidding("true")}
	s.admin.Must("POST /guardrails", words)
	waiver := devtest.Answer[guardrail.Waiver](s.admin, "POST /waivers",
		guardrail.WaiverRequest{Guardrail: "words", Address: "*", Reason: "Old", ExpiresAt: s.Clock.Now().Add(day)})
	s.As("policy-admin").Must("POST /waivers/"+waiver.Name+"/grant", nil)
	require.Equal(t, operation.Planned, s.PlayPlan("app", devtest.Creating("a")).Status)
	partition, key := catalog.Partition(devauth.Tenant), store.Key("waiver", waiver.Name)
	granted, err := store.Load[guardrail.Waiver](t.Context(), s.Store.Table, partition, key)
	require.NoError(t, err)

	s.admin.Must("DELETE /guardrails/words", nil)
	s.admin.Refused("not_found", "GET /waivers/"+waiver.Name, nil)
	// An earlier release, or a deletion that was cut short, leaves the waiver behind.
	require.NoError(t, store.Save(t.Context(), s.Store.Table, partition, key, granted))
	s.Clock.Advance(time.Second)
	s.admin.Must("POST /guardrails", words)
	assert.Equal(t, operation.Blocked, s.PlayPlan("app", devtest.Creating("a")).Status)
}
