package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// newShop returns a world with the deployment "shop", which needs one approval. The test plays the part of each runner.
func newShop(t *testing.T) *devtest.World {
	t.Parallel()
	w := devtest.New(t, devtest.Options{})
	w.As("admin").Publish("note", map[string]string{"main.tf": noteModule})
	w.As("admin").Deploy("shop", devtest.Definition("test"), devtest.Resource("first", "note", nil))
	return w
}

func TestAPlanOutlivesLostAnswersAndStartsOnce(t *testing.T) {
	w := newShop(t)
	var posts, reads atomic.Int32
	flaky := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost && posts.Add(1) == 1:
			w.Service.Handler().ServeHTTP(httptest.NewRecorder(), r)
			http.Error(rw, "The answer was lost.", http.StatusGatewayTimeout)
		case strings.HasSuffix(r.URL.Path, "/operations/1") && reads.Add(1) <= 3:
			panic(http.ErrAbortHandler)
		default:
			w.Service.Handler().ServeHTTP(rw, r)
		}
	}))
	defer flaky.Close()
	deployer := shellOf(t, w, "deployer").with("PLANGATE_URL=" + flaky.URL)

	planning := deployer.start("plan shop --output json")
	planning.await("Trying again: no answer")
	w.NextRunner().Claimed().Submit(devtest.Creating("a"))
	var got struct {
		Status string
		Report struct{ Verdict string }
	}
	require.NoError(t, json.Unmarshal([]byte(planning.exits(0).out), &got))
	assert.Equal(t, []string{"planned", "accepted"}, []string{got.Status, got.Report.Verdict})
	assert.Len(t, deployer.json("operation list shop")["items"], 1)

	flaky.Close()
	deployer.exits(5, "plan shop")
}

func TestCtrlCLeavesTheOperationAndSaysHowToCancelIt(t *testing.T) {
	w := newShop(t)
	deployer := shellOf(t, w, "deployer")
	planning := deployer.start("plan shop")
	planning.await("shop #1: queued")
	require.NoError(t, planning.Process.Signal(os.Interrupt))
	assert.Contains(t, planning.exits(130).err, "plangate cancel shop 1")
	assert.Equal(t, "queued", deployer.json("operation show shop 1")["status"])
	deployer.run("cancel shop 1")
	deployer.exits(1, "operation follow shop 1")
}

func TestAnApproverIsAskedAboutEachFindingAndThenAboutThePlan(t *testing.T) {
	w := newShop(t)
	planned := w.PlayPlan("shop", devtest.Deleting("1"))
	approver := shellOf(t, w, "approver")
	approver.run("whoami")
	w.Unchanged(func() {
		approver.piping("yes\nyes\n").exits(2, "approve shop")
		approver.exits(2, "approve shop --yes")
		approver.exits(2, "approve shop 1 --yes")
		approver.exits(3, "approve shop --yes --fingerprint another")
		declining := approver.with("NO_COLOR=1").onTerminal("approve shop")
		declining.answer("Acknowledge", "yes\n")
		declining.answer("Approve shop #1?", "\n")
		assert.NotContains(t, declining.exits(1).out, "\x1b")
	})

	approving := approver.onTerminal("approve shop")
	approving.answer("Acknowledge", "yes\n")
	approving.answer("Approve shop #1?", "yes\n")
	assert.Contains(t, approving.exits(0).out, "\x1b[1;31mWhat can hurt")
	assert.Equal(t, 1, w.As("viewer").Reread(planned).Review.Counted)
	approver.run("withdraw shop 1")
	assert.Zero(t, w.As("viewer").Reread(planned).Review.Counted)
}

func TestAnApplysExitCodeSaysHowItEnded(t *testing.T) {
	w := newShop(t)
	deployer, approver := shellOf(t, w, "deployer"), shellOf(t, w, "approver")
	w.PlayPlan("shop", devtest.Creating("a"))
	approver.run("approve shop 1 --yes")
	deployer.exits(2, "apply shop")

	applying := deployer.start("apply shop --yes")
	require.False(t, w.NextRunner().Claimed().Submit(devtest.Creating("b")))
	stopped := applying.exits(3)
	assert.Contains(t, stopped.out, "Different from the plan that was to be applied")
	assert.NotContains(t, stopped.out, `input: "b"`)
	assert.Contains(t, deployer.run("review shop 2").out, `input: "b"`)
	assert.Equal(t, "approve shop 2", stopped.next(t))
	late := approver.exits(1, "approve shop 1")
	assert.Empty(t, late.out, "nobody is asked to read a plan that cannot be approved")
	assert.Contains(t, late.err, "The plan of shop #1 is superseded")

	applying = deployer.start("apply shop 2 --wait")
	applying.await("needs 1 approval")
	approver.run("approve shop 2 --yes")
	run := w.NextRunner().Claimed()
	require.True(t, run.Submit(devtest.Creating("b")))
	run.Finish(protocol.Result{Outcome: protocol.Failed, Error: "The quota is used up."})
	assert.Contains(t, applying.exits(1).out, "The quota is used up.")

	w.As("approver").Approve(w.PlayPlan("shop", devtest.Creating("b")))
	applying = deployer.start("apply shop 4")
	require.True(t, w.NextRunner().Claimed().Submit(devtest.Creating("b")))
	w.Pass(time.Hour)
	assert.Equal(t, "plan shop", applying.exits(5).next(t))
}

func TestEvidenceIsListedFromItsEndAndFromASpanAgo(t *testing.T) {
	w := newShop(t)
	w.PlayPlan("shop", devtest.Creating("a"))
	s, list := shellOf(t, w, "viewer"), "evidence list --deployment shop "
	assert.Regexp(t, `^SEQ.*\n.*operation.planned.*\n.*operation.claimed.*\n$`,
		s.run(list+"--newest-first --limit 2").out)
	assert.Regexp(t, `^SEQ.*\n.*operation.requested.*\n$`, s.run(list+"--since 7d --actor user:deployer").out)
	assert.Empty(t, s.json(list + "--until 7d")["items"])
}

func TestUsersTextCannotDriveTheTerminalOrACISystem(t *testing.T) {
	w := newShop(t)
	const hostile = "a\x1b[2J\u009b\u202e\r\n::error::b ##vso[task.complete]"
	w.As("admin").Must("PUT /modules/note", object{"description": hostile})
	planned := w.PlayPlan("shop", devtest.Creating(hostile))
	w.As("approver").Must("POST "+devtest.At(planned, "approvals"), object{"decision": "reject", "comment": hostile})
	s := shellOf(t, w, "deployer")
	for line, code := range map[string]int{
		"module list": 0, "module show note": 0, "module show note -o json": 0, "review shop": 0, "apply shop 1": 3,
	} {
		got := s.exits(code, line)
		assert.Contains(t, got.out+got.err, "task.complete", line)
		assert.NotRegexp(t, "[\x1b\u009b\u202e\r]|##vso\\[|(?m:^\\s*::)", got.out+got.err, line)
	}
	assert.Equal(t, hostile, s.json("module show note")["description"])
}
