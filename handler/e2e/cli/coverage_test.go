package cli

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/cli"
)

// agreeable answers every route with just enough for any command to go on.
const agreeable = `{"deployment": "d", "number": 41, "under_review": 41, "status": "planned", "plan": {}, "ok": true,
	"state": "delivered", "fingerprint": "FINGERPRINT", "module": "m", "version": "1", "latest": "1", "inputs": {"x": 1},
	"secret_variables": {"password": null},
	"variables": [{"name": "size"}, {"name": "zones"}, {"name": "password"}, {"name": "x"}]}`

// schema is as much of JSON Schema as tells whether a field exists.
type schema struct {
	Ref        string `json:"$ref"`
	Properties map[string]schema
}

// witness stands in for the service. It notes which routes are called, and checks requests against the document.
type witness struct {
	t        *testing.T
	document struct {
		Paths map[string]map[string]struct {
			Parameters  []struct{ Name, In string }
			RequestBody struct {
				Content map[string]struct{ Schema schema }
			}
		}
		Components struct{ Schemas map[string]schema }
	}
	mu     sync.Mutex
	called map[string]int
}

func (w *witness) serve(r route) http.HandlerFunc {
	described := w.document.Paths[r.Path][strings.ToLower(r.Method)]
	return func(rw http.ResponseWriter, request *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.called[r.ID]++
		for name := range request.URL.Query() {
			assert.Contains(w.t, described.Parameters, struct{ Name, In string }{name, "query"}, r.ID)
			w.called[r.ID+"?"+name]++
		}
		var body any
		if json.NewDecoder(request.Body).Decode(&body) == nil {
			w.check(r.ID, body, described.RequestBody.Content["application/json"].Schema)
		}
		_, _ = io.WriteString(rw, agreeable)
	}
}

func (w *witness) check(where string, value any, s schema) {
	if s.Ref != "" {
		s = w.document.Components.Schemas[path.Base(s.Ref)]
	}
	fields, _ := value.(object)
	for name, inner := range fields {
		if s.Properties != nil && assert.Contains(w.t, slices.Collect(maps.Keys(s.Properties)), name, where) {
			w.check(where+" "+name, inner, s.Properties[name])
		}
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{Use: "plangate", SilenceErrors: true, SilenceUsage: true}
	cli.Add(root)
	return root
}

func execute(t *testing.T, args []string) error {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(strings.NewReader("secret"))
	root.SetOut(io.Discard)
	root.SetErr(io.Discard)
	return root.ExecuteContext(t.Context())
}

func leaves(command *cobra.Command) (all []*cobra.Command) {
	for _, sub := range command.Commands() {
		all = append(all, leaves(sub)...)
	}
	if all == nil {
		return []*cobra.Command{command}
	}
	return all
}

// everyFlag returns a value for each flag of a command that takes a plain one.
func everyFlag(command *cobra.Command) (args []string) {
	command.Flags().VisitAll(func(f *pflag.Flag) {
		value := map[string]string{"bool": "true", "int": "1", "stringArray": "x=1"}[f.Value.Type()]
		switch {
		case slices.Contains([]string{"file", "output", "secret", "secret-file", "var-file", "fingerprint"}, f.Name),
			// These go only with a plan's own run, or with what a record has. The examples show them.
			command.Name() == "apply" && slices.Contains([]string{"fresh", "upgrade", "replace"}, f.Name),
			f.Name == "unset" && command.Parent().Name() != "resource", f.Name == "remove-variable-set",
			command.CommandPath() == "plangate grant create":
			return
		case f.Name == "lock-file":
			value = ".terraform.lock.hcl"
		case strings.Contains(f.Usage, "`time`"):
			value = "1d"
		case strings.Contains(f.Usage, "`JSON`"):
			value = "{}"
		}
		args = append(args, "--"+f.Name+"="+cmp.Or(value, "x"))
	})
	return args
}

func TestTheExamplesInTheHelpReachEveryRouteAndEveryFlagNamesARealField(t *testing.T) {
	document := readDocument(devtest.New(t, devtest.Options{}))
	w, mux := &witness{t: t, called: map[string]int{}}, http.NewServeMux()
	require.NoError(t, json.Unmarshal(document, &w.document))
	routes := slices.DeleteFunc(routesOf(t, document), func(r route) bool { return !r.forPeople() })
	for _, r := range routes {
		mux.Handle(r.Method+" "+r.Path, w.serve(r))
	}
	mux.HandleFunc("GET /api/openapi.json", func(rw http.ResponseWriter, _ *http.Request) { _, _ = rw.Write(document) })
	server := httptest.NewServer(mux)
	defer server.Close()

	dir := t.TempDir()
	t.Chdir(dir)
	for name, value := range map[string]string{
		"HOME": dir, "XDG_CONFIG_HOME": dir, "PLANGATE_URL": server.URL, "PLANGATE_TOKEN": "token",
	} {
		t.Setenv(name, value)
	}
	require.NoError(t, os.Mkdir("policy", 0o700))
	for name, text := range map[string]string{
		"policy/main.rego": denyNothing, "plan.json": "{}", "db.tfvars": "size = 1",
		"shared.tfvars": "size = 1", ".terraform.lock.hcl": "# Locks.",
		"deployment.json": `{"resources": [{"name": "db"}]}`,
	} {
		write(t, dir, name, text)
	}

	for _, command := range leaves(newRoot()) {
		require.NotEmpty(t, command.Example, command.CommandPath())
		if command.Name() == "verify" {
			continue // It is offline, and the journey runs it.
		}
		text := strings.NewReplacer("\\\n", "", "https://plangate.example.com", server.URL).Replace(command.Example)
		for example := range strings.Lines(text) {
			example, _, _ = strings.Cut(example, " > ")
			args := words(example)[1:]
			// An example that asks a question has been understood by then.
			err := execute(t, args)
			if err != nil && strings.Contains(err.Error(), "no terminal") {
				continue
			}
			assert.NoError(t, err, example)
			assert.NoError(t, execute(t, append(args, everyFlag(command)...)), "%s with every flag", example)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range routes {
		assert.NotZero(t, w.called[r.ID], "no command calls %s", r.ID)
		for _, p := range w.document.Paths[r.Path][strings.ToLower(r.Method)].Parameters {
			if p.In == "query" && p.Name != "cursor" && p.Name != "limit" {
				assert.NotZero(t, w.called[r.ID+"?"+p.Name], "no flag sets %s of %s", p.Name, r.ID)
			}
		}
	}
}

// BenchmarkCommandTree measures what the client's commands add to the start of every other.
func BenchmarkCommandTree(b *testing.B) {
	for b.Loop() {
		newRoot()
	}
}
