package cli

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/api"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func TestAReviewSaysWhyEachIsAnAuthorAndAnAdminLiftsOne(t *testing.T) {
	w := newShop(t)
	w.As("approver").Must("GET /me", nil)
	w.As("admin").Must("POST /grants", object{
		"principal": "user:second-approver", "role": "admin", "scope": object{"kind": "tenant"},
	})
	w.As("deployer").Deploy("app", devtest.Definition("test"), devtest.Resource("first", "note", nil))
	w.PlayPlan("app", devtest.Creating("a"))
	admin := shellOf(t, w, "admin")
	assert.Contains(t, admin.run("review app").out, `admin (user:admin) added and approved module "note" 1.0.0.`)
	assert.Contains(t, admin.exits(4, "approve app 1 --yes").err, "have another admin lift your authorship")

	shellOf(t, w, "second-approver").run(`lift app 1 --what authorship --user user:admin --reason "We are two"`)
	assert.Contains(t, admin.run("review app").out, "Lifted by second-approver: We are two")
	admin.run("approve app 1 --yes")
}

func TestAChangeThatLeavesTooFewApproversIsConfirmedAtATerminalAndWarnedOfElsewhere(t *testing.T) {
	w := newShop(t)
	s := shellOf(t, w, "admin")
	const create = " --runner local --owner shop --project web --environment test"
	asked := s.onTerminal("deployment create one" + create)
	asked.answer("This leaves one too few approvers", "n\n")
	asked.exits(1)
	w.As("admin").Refused("not_found", "GET /deployments/one", nil)

	assert.Contains(t, s.run("deployment create two"+create).err, "Warning: This leaves two too few approvers")
}

func TestAGuardrailsWarningsArePrintedWhereverItIsUsed(t *testing.T) {
	w := newShop(t)
	s := shellOf(t, w, "admin")
	policy := t.TempDir()
	write(t, policy, "data.json", `{"Denied": ["a"]}`)
	write(t, policy, "main.rego",
		"package main\ndeny contains \"no\" if input.resource_changes[_].change.after.input in data.denied\n")
	write(t, s.home, "plan.json", string(devtest.Creating("a")))
	assert.Regexp(t, "Warning: .*data.denied", s.run("guardrail create words "+policy).err)
	evaluated := s.run("report submit plan.json")
	assert.Contains(t, evaluated.out, "Cannot tell: main.rego:2 reads data.denied")
	assert.Regexp(t, "Warning: words: .*data.denied", evaluated.out+evaluated.err)
}

func TestAViolationIsShownUntilAnApproverHasReviewedIt(t *testing.T) {
	w := newShop(t)
	plan := devtest.Creating("a")
	w.As("deployer").Start("shop", devtest.ApplyOf(w.As("approver").Approve(w.PlayPlan("shop", plan))))
	r := w.NextRunner().Claimed()
	r.Submit(plan)
	r.Finish(protocol.Result{Outcome: protocol.Succeeded, Landed: []byte(
		`{"findings": [{"guardrail": "open-ingress", "level": "block", "address": "a.b", "message": "Port 22."}]}`)})
	s := shellOf(t, w, "approver")
	assert.Contains(t, s.run("operation show shop 2").out, "Port 22.")
	s.run(`operation review-violation shop 2 --comment "It is closed again"`)
	reviewed := devtest.Answer[operation.Detail](w.As("viewer"), "GET /deployments/shop/operations/2", nil)
	assert.Equal(t, "It is closed again", reviewed.Violation.Comment)
}

func TestAPlanIsSubmittedAgainWhileTheServiceIsBusy(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	w := devtest.New(t, devtest.Options{Front: func(service http.Handler) http.Handler {
		return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && posts.Add(1) <= 2 {
				api.WriteError(rw, r, problem.New(problem.Busy, "busy", "Later."))
				return
			}
			service.ServeHTTP(rw, r)
		})
	}})
	submitted := shellOf(t, w, "viewer").piping(string(devtest.Creating("a"))).run("report submit -")
	assert.Contains(t, submitted.out, "1 to create")
}
