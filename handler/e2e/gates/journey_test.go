package gates

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// awaitStatus waits until a commit's latest status starts with a text. The host is told a moment after an operation
// ends.
func (s repoScene) awaitStatus(commit, want string) {
	s.T.Helper()
	require.EventuallyWithT(s.T, func(c *assert.CollectT) {
		status := s.status(commit)
		assert.True(c, strings.HasPrefix(status, want) || strings.HasPrefix(status, "failure"), status)
	}, 3*time.Minute, 20*time.Millisecond)
	require.Contains(s.T, s.status(commit), want, s.latest().Message)
}

func TestACommitGoesFromPullRequestAndPushToApplyWithTheRealEngine(t *testing.T) {
	for name, engine := range map[string]string{"GitHub": protocol.OpenTofu, "Azure DevOps": protocol.Terraform} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Real runners use the real time, so the service's clock starts a little behind and catches up.
			clock := testenv.NewClock()
			gates, opens := windowFrom(t, 2, clock.Now())
			clock.Advance(-2 * time.Minute)
			s := setUpRepoScene(t, hosts[name], devtest.Options{Engine: engine, Clock: clock}, gates)
			s.linkPusher("admin")

			commit := s.pushToPull(pusher, rootModule("second"))
			assert.Contains(t, s.comment(), "needs an approver to release the plan")
			s.approver.Must("POST "+devtest.At(s.op(1), "release"), nil)
			s.awaitStatus(commit, "success plangate/app: The plan #1 succeeded.")
			assert.Contains(t, s.comment(), "## `app` in `live` at "+commit[:12]+"\n\n### Accepted")
			assert.Contains(t, s.comment(), "Plan: 1 to create")
			assert.Contains(t, s.comment(), "("+s.URL+"/ui/deployments/app/operations/1)")

			s.git.Git("merge", "--ff-only", "change")
			require.Equal(t, "done", s.deliver(s.pushDelivery(pusher)))
			s.awaitStatus(commit, "pending plangate/app: The apply #4 waits: needs 2 approvals; the window opens")
			assert.Equal(t, operation.Validated, s.op(2).Status)
			planned := s.op(3)
			s.admin.Refused("own_change", "POST "+approvalsPath(planned), nil)
			s.approver.Approve(planned)
			s.second.Approve(planned)
			assert.Equal(t, "the window opens "+opens.Format("Mon 15:04")+" (Asia/Kolkata)", s.op(4).WaitingFor)

			s.Pass(2 * time.Minute)
			s.awaitStatus(commit, "success plangate/app: The apply #4 succeeded.")
			assert.Equal(t, commit, s.op(4).Commit)
			outputs := devtest.Answer[operation.Outputs](s.deployer, "GET /deployments/app/outputs", nil)
			var made map[string]string
			require.NoError(t, json.Unmarshal(outputs.Resources[""]["made"].Value, &made))
			assert.Subset(t, made, map[string]string{
				"text": "second large", "environment": "live", "owner": "platform", "project": "tests",
			})
			assert.Equal(t, engine, strings.ToLower(made["IaC Technology"]))
			assert.Contains(t, made["IaC Source"], "infra")
			assert.NotContains(t, made["IaC Source"], commit[:7])
		})
	}
}
