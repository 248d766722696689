package hosted

import (
	"context"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
	"github.com/plangate/plangate/handler/internal/adapter/github/githubtest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
	"github.com/plangate/plangate/handler/internal/testing/hosttest"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

const (
	audience = "plangate"
	tenant   = "main"
)

// site is the packaged service under the Functions host, with every outside system on loopback.
type site struct {
	*hosttest.Host
	root, storage string
	cloud         *cloudtest.Cloud
	github        *githubtest.Server
	issuer        *authtest.Issuer
}

// startSite starts a site with the sample's settings, except that the addresses are those of this test's own servers.
func startSite(t *testing.T, root string) *site {
	t.Helper()
	s := &site{
		root: root, storage: testenv.Azurite(t), cloud: cloudtest.New(t), github: githubtest.New(t, githubtest.Options{}),
	}
	for _, host := range []string{"api.github.com", "codeload.github.com", "token.actions.githubusercontent.com"} {
		s.cloud.Mount(host, s.github)
	}
	issuers := authtest.NewServer(t, time.Now)
	s.issuer = issuers.Issuer(issuers.URL)
	s.Host = hosttest.New(t, root)

	values := sampleSettings(t)
	maps.Copy(values, map[string]string{
		"AzureWebJobsStorage": s.storage, "PLANGATE_URL": s.URL, "PLANGATE_AUDIENCES": audience,
		"PLANGATE_OIDC_ISSUERS": `[{"url": "` + issuers.URL + `", "tenant": "` + tenant + `"}]`,
		"PLANGATE_ADMINS":       tenant + "/user:admin",
		// This setting keeps the Azure SDK from looking for an identity on the machine.
		"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
	})
	env := s.cloud.Env()
	for name, value := range values {
		env = append(env, name+"="+value)
	}
	s.Start(env...)
	s.runWorkflows(t)
	return s
}

// runWorkflows does for each dispatch what the starter's workflow does, with the packaged program.
func (s *site) runWorkflows(t *testing.T) {
	t.Helper()
	env := slices.Concat(s.cloud.Env(), devtest.RunnerEnv(t),
		[]string{"PLANGATE_URL=" + s.URL, "PLANGATE_WORK_DIR=" + t.TempDir()})
	var runs sync.WaitGroup
	t.Cleanup(runs.Wait)
	s.github.OnDispatch = func(run githubtest.Run) {
		runs.Go(func() {
			// A run ends a moment after it sends its result, so it may outlive the test's context.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
			defer cancel()
			runner := exec.CommandContext(ctx, filepath.Join(s.root, "plangate"), "runner")
			runner.Env = slices.Concat(env, run.Env,
				[]string{"PLANGATE_HANDLE=" + run.Inputs["handle"], "PLANGATE_NONCE=" + run.Inputs["nonce"]})
			output, err := runner.CombinedOutput()
			conclusion := "failure"
			if assert.NoError(t, err, "%s", output) {
				conclusion = "success"
			}
			s.github.End(run.ID, conclusion)
		})
	}
}

func (s *site) as(t *testing.T, subject string) devtest.Person {
	token := s.issuer.Token(authtest.Claims{"sub": subject, "aud": audience})
	return devtest.Person{T: t, Client: client.Client{URL: s.URL, Token: secret.New(token)}}
}
