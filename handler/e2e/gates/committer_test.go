package gates

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi/hostapitest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// withoutWebhook deletes the webhook, so that the service is not told who pushes.
func (s repoScene) withoutWebhook() { s.admin.Must("DELETE /webhooks/pushes", nil) }

// linkAddress links to a user the email address that [hostapitest.CommitAs] uses for a name.
func (s repoScene) linkAddress(name, user string) {
	s.As(user).Must("GET /me", nil)
	s.admin.Must("POST /git-accounts", object{"account": "git:email/" + name + "@example.test", "user": "user:" + user})
}

func TestWithoutAWebhookWhoeverTheHostSaysMadeACommitIsAnAuthor(t *testing.T) {
	onBothHosts(t, object{"approvals": 1}, func(t *testing.T, s repoScene) {
		s.withoutWebhook()
		s.host.addAccount("writer@example.test", pusher)
		s.linkAddress("writer", "approver")
		hostapitest.CommitAs(s.git, "writer", rootModule("second"))
		hostapitest.CommitAs(s.git, "neighbour", map[string]string{"README.md": "Words."})
		planned := s.PlayPlan("app", creation)
		assert.Contains(t, authors(planned), s.host.pusher)
		assert.NotContains(t, strings.Join(authors(planned), " "), "neighbour", "that commit changed nothing here")

		s.second.Approve(planned)
		s.deployer.Refused("unlinked_pusher", operations, devtest.ApplyOf(planned))
		s.linkPusher("approver")
		s.approver.Refused("own_change", "POST "+approvalsPath(planned), nil)
		assert.Equal(t, operation.Applied, s.PlayApply(planned, creation).Status)
	})
}

func TestAMakerIsNotHiddenByALaterCommitOrByWhoeverMakesTheDeployment(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.withoutWebhook()
	s.linkAddress("writer", "approver")
	s.linkAddress("tidier", "second-approver")
	hostapitest.CommitAs(s.git, "writer", rootModule("second"))
	hostapitest.CommitAs(s.git, "tidier", rootModule("third"))
	planned := s.PlayPlan("app", creation)
	s.approver.Refused("own_change", "POST "+approvalsPath(planned), nil)
	s.second.Refused("own_change", "POST "+approvalsPath(planned), nil)

	s.deployer.Deploy("new", s.definition("live", "apply"))
	s.second.Refused("own_change", "POST "+approvalsPath(s.PlayPlan("new", creation)), nil)
}

func TestATeamOfTwoGetsPastACommitOfOneThatTheOtherPlanned(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.withoutWebhook()
	s.linkAddress("writer", "admin")
	s.assignRole("deployer", "approver")
	require.Equal(t, operation.Applied, s.PlayApply(s.admin.Approve(s.PlayPlan("app", creation)), creation).Status)

	hostapitest.CommitAs(s.git, "writer", rootModule("second"))
	s.admin.Must("DELETE /git-accounts/"+s.accountOf(devtest.Committer), nil)
	s.LinkCommitter("admin")
	planned := s.PlayPlan("app", creation)
	s.admin.Refused("own_change", "POST "+approvalsPath(planned), nil)
	s.deployer.Refused("own_change", "POST "+approvalsPath(planned), nil)
	s.admin.Must(liftCall(planned), liftBody("authorship", "deployer"))
	assert.Equal(t, operation.Applied, s.PlayApply(s.deployer.Approve(planned), creation).Status)
}

// accountOf returns the name of an account's link.
func (s repoScene) accountOf(account string) string {
	for _, link := range devtest.Answer[struct {
		Items []struct{ Name, Account string }
	}](s.admin, "GET /git-accounts", nil).Items {
		if link.Account == account {
			return link.Name
		}
	}
	return ""
}

func TestChangingTheBranchAndTheVariableFilesAtOnceHidesNoMaker(t *testing.T) {
	s := newRepoScene(t, gitHub, object{"approvals": 1})
	s.withoutWebhook()
	s.linkAddress("writer", "approver")
	s.linkAddress("tidier", "second-approver")
	hostapitest.CommitAs(s.git, "tidier", rootModule("second"))
	require.Equal(t, operation.Applied, s.PlayApply(s.admin.Approve(s.PlayPlan("app", creation)), creation).Status)
	use := func(branch string, files ...string) operation.Detail {
		definition := s.definition("live", "apply")
		source, _ := definition["source"].(object)
		source["branch"], source["variable_files"] = branch, files
		s.deployer.Must("PUT /deployments/app", definition)
		return s.PlayPlan("app", creation)
	}
	assert.Equal(t, []string{"deployer"}, authors(use(branch)), "what has been applied has no new maker")

	s.git.Git("switch", "-c", "other")
	hostapitest.CommitAs(s.git, "writer", rootModule("third"))
	s.git.Commit(map[string]string{"infra/more.tf": "# Words."})
	s.approver.Refused("own_change", "POST "+approvalsPath(use("other", "live.tfvars")), nil)
}
