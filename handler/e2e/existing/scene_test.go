// Package existing tests Terraform that was not written for Plangate, with real engines and a loopback registry.
package existing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http/cgi" //nolint:gosec // It serves git on loopback.
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

type (
	object = devtest.Object
	files  = map[string]string
)

var (
	aPlan     = operation.Request{Kind: protocol.Plan}
	anUpgrade = operation.Request{Kind: protocol.Plan, Upgrade: true}
)

// scene is a service with real runners, whose engines know one registry. Its deployment is called "app".
type scene struct {
	*devtest.World
	engine                    testenv.Engine
	registry                  *testenv.Registry
	repo                      *testenv.Repo
	admin, deployer, approver devtest.Person
}

func newScene(t *testing.T, engine testenv.Engine, options ...func(*devtest.Options)) *scene {
	t.Helper()
	s := &scene{engine: engine, registry: testenv.NewRegistry(t), repo: testenv.NewRepo(t)}
	o := devtest.Options{Engine: engine.Name, RunnerEnv: s.registry.Env()}
	for _, option := range options {
		option(&o)
	}
	s.World = devtest.New(t, o)
	s.admin, s.deployer, s.approver = s.As("admin"), s.As("deployer"), s.As("approver")
	s.LinkCommitter("deployer")
	return s
}

// onTofu returns a scene with OpenTofu, for tests that do not depend on the engine.
func onTofu(t *testing.T, options ...func(*devtest.Options)) *scene {
	t.Helper()
	t.Parallel()
	return newScene(t, testenv.Engines(t)[0], options...)
}

func onEachEngine(t *testing.T, test func(*testing.T, *scene)) {
	t.Helper()
	onEngines(t, testenv.Engines(t), test)
}

func onEitherEngine(t *testing.T, test func(*testing.T, *scene)) {
	t.Helper()
	onEngines(t, testenv.EitherEngine(t), test)
}

func onEngines(t *testing.T, engines []testenv.Engine, test func(*testing.T, *scene)) {
	t.Helper()
	t.Parallel()
	for _, engine := range engines {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			test(t, newScene(t, engine))
		})
	}
}

// definition returns the definition of a deployment of the scene's repository in "test", where someone else must
// approve. The given fields override those of the source and of the definition.
func (s *scene) definition(source, fields object) object {
	d := devtest.Definition("test")
	from := object{"repository": object{"url": s.repo.Dir}, "branch": "main"}
	maps.Copy(from, source)
	d["source"] = from
	d["engine"] = object{"name": s.engine.Name}
	maps.Copy(d, fields)
	return d
}

func (s *scene) app() deployment.Deployment {
	s.T.Helper()
	return devtest.Answer[deployment.Deployment](s.admin, "GET /deployments/app", nil)
}

func (s *scene) run(request operation.Request, want operation.Status) operation.Detail {
	s.T.Helper()
	return s.deployer.Await(s.deployer.Start("app", request), want)
}

func (s *scene) approveAndApply(planned operation.Detail) operation.Detail {
	s.T.Helper()
	s.approver.Approve(planned)
	return s.deployer.Apply(planned, operation.Applied)
}

// outputs returns the values of a Resource's outputs, or of a root module's for "".
func (s *scene) outputs(resource string) map[string]any {
	s.T.Helper()
	values := map[string]any{}
	for name, output := range devtest.Answer[operation.Outputs](s.admin, "GET /deployments/app/outputs", nil).
		Resources[resource] {
		var value any = "(sensitive)"
		if !output.Sensitive {
			require.NoError(s.T, json.Unmarshal(output.Value, &value))
		}
		values[name] = value
	}
	return values
}

// runEngine runs the engine directly in a directory, without Plangate, and returns what it printed.
func (s *scene) runEngine(dir string, env []string, args ...string) []byte {
	s.T.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(s.T.Context(), s.engine.Path, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = slices.Concat(s.registry.Env(), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.T.TempDir()}, env)
	printed, err := cmd.Output()
	require.NoError(s.T, err, "%s %v\n%s%s", s.engine.Name, args, printed, &stderr)
	return printed
}

// clone returns a working copy of the scene's repository.
func (s *scene) clone() string {
	dir := s.T.TempDir()
	s.repo.Git("-c", "protocol.file.allow=always", "clone", "--quiet", "--recurse-submodules", s.repo.Dir, dir)
	return dir
}

// createExistingState applies the repository's root module without Plangate, in a workspace unless that is empty. It
// then moves the state to where a deployment with the key looks for it.
func (s *scene) createExistingState(key, workspace string) {
	s.T.Helper()
	dir := s.clone()
	from, to := filepath.Join(dir, "terraform.tfstate"), filepath.Join(s.Dir, "state", key)
	require.NoError(s.T, os.WriteFile(filepath.Join(dir, "local_override.tf"),
		[]byte("terraform {\n  backend \"local\" {}\n}\n"), 0o600))
	s.runEngine(dir, nil, "init")
	if workspace != "" {
		s.runEngine(dir, nil, "workspace", "new", workspace)
		from = filepath.Join(dir, "terraform.tfstate.d", workspace, "terraform.tfstate")
		to = filepath.Join(to+".d", workspace, "terraform.tfstate")
	}
	s.runEngine(dir, nil, "apply", "-auto-approve")
	require.NoError(s.T, os.MkdirAll(filepath.Dir(to), 0o750))
	require.NoError(s.T, os.Rename(from, to))
}

// addVersion adds a version of a module from the head of a repository, and waits until it is resolved or has failed.
func (s *scene) addVersion(name, number string, repo *testenv.Repo, path string) module.Version {
	s.T.Helper()
	if s.admin.Try("GET /modules/"+name, nil, nil) != nil {
		s.admin.Must("POST /modules", object{"name": name, "repository": object{"url": repo.Dir}, "path": path})
	}
	s.admin.Must("POST /modules/"+name+"/versions", object{"version": number, "ref": "main"})
	return s.awaitResolution(name, number)
}

func (s *scene) awaitResolution(name, number string) (v module.Version) {
	s.T.Helper()
	require.Eventually(s.T, func() bool {
		v = module.Version{}
		return s.admin.Try("GET /modules/"+name+"/versions/"+number, nil, &v) == nil &&
			cmp.Or(v.Proposal, &v.Resolution).Status != module.Resolving
	}, 3*time.Minute, 50*time.Millisecond)
	return v
}

func (s *scene) publish(name string, repo *testenv.Repo, path string) module.Version {
	s.T.Helper()
	v := s.addVersion(name, "1.0.0", repo, path)
	s.admin.Must("POST /modules/"+name+"/versions/1.0.0/approve", nil)
	return v
}

func (s *scene) repository(content files) *testenv.Repo {
	repo := testenv.NewRepo(s.T)
	repo.Commit(content)
	return repo
}

// moduleWithWord returns a module with one object and one output, both of which hold a word.
func moduleWithWord(word string) files {
	return files{"main.tf": fmt.Sprintf(`
resource "terraform_data" "this" { input = %q }
output "word" { value = terraform_data.this.input }
`, word)}
}

func call(name, source, version string) string {
	if version != "" {
		version = fmt.Sprintf("  version = %q\n", version)
	}
	return fmt.Sprintf("module %q {\n  source = %q\n%s}\n", name, source, version)
}

func output(name, value string) string { return fmt.Sprintf("output %q { value = %s }\n", name, value) }

// serveGit serves a repository by git's protocol on loopback, where only an engine fetches it.
func serveGit(t *testing.T, repo *testenv.Repo) string {
	t.Helper()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	server := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + repo.Dir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(server.Close)
	return "git::" + server.URL + "/.git"
}

func marshal(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

func authorsOf(op operation.Detail) (ids []string) {
	for _, author := range op.Authorship {
		ids = append(ids, strings.TrimPrefix(string(author.User), "user:"))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
