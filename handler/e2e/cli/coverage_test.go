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
	"regexp"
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

// genericAnswer is the answer to every route. It has just enough fields for any command to go on.
const genericAnswer = `{"deployment": "d", "number": 41, "under_review": 41, "status": "planned", "plan": {},
"ok": true, "roles": ["admin"],
	"state": "delivered", "fingerprint": "FINGERPRINT", "module": "m", "version": "1", "latest": "1", "inputs": {"x": 1},
	"secret_variables": {"password": null},
	"variables": [{"name": "size"}, {"name": "zones"}, {"name": "password"}, {"name": "x"}]}`

// schema has the parts of a JSON Schema that say which fields exist, and which values they allow.
type schema struct {
	Ref        string `json:"$ref"`
	Properties map[string]schema
	Items      *schema
	Enum       []any
}

// content is the body of a request or an answer, by its media type.
type content struct {
	Content map[string]struct{ Schema schema }
}

// fakeService stands in for the service. It counts the calls of each route, and checks each request against the OpenAPI
// document.
type fakeService struct {
	t        *testing.T
	document struct {
		Paths map[string]map[string]struct {
			Parameters  []struct{ Name, In string }
			RequestBody content
			Responses   map[string]content
		}
		Components struct{ Schemas map[string]schema }
	}
	mu     sync.Mutex
	called map[string]int
}

func (w *fakeService) serve(r route) http.HandlerFunc {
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
		_, _ = io.WriteString(rw, genericAnswer)
	}
}

func (w *fakeService) check(where string, value any, s schema) {
	s = w.resolve(s)
	if s.Enum != nil {
		assert.Contains(w.t, s.Enum, value, "%s: the flag needs the field's allowed values", where)
	}
	if list, isList := value.([]any); isList && s.Items != nil {
		for _, item := range list {
			w.check(where, item, *s.Items)
		}
	}
	fields, _ := value.(object)
	for name, inner := range fields {
		if s.Properties != nil && assert.Contains(w.t, slices.Collect(maps.Keys(s.Properties)), name, where) {
			w.check(where+" "+name, inner, s.Properties[name])
		}
	}
}

func (w *fakeService) resolve(s schema) schema {
	if s.Ref != "" {
		return w.document.Components.Schemas[path.Base(s.Ref)]
	}
	return s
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
	if command.Example != "" {
		all = append(all, command) // It has subcommands, and does something by itself too.
	}
	return all
}

var firstChoice = regexp.MustCompile(`choose from: ([\w-]+)`)

// everyFlag returns an argument for each flag of a command that can be given a made-up value.
func everyFlag(command *cobra.Command) (args []string) {
	command.Flags().VisitAll(func(f *pflag.Flag) {
		value := map[string]string{"bool": "true", "int": "1", "stringArray": "x=1"}[f.Value.Type()]
		switch {
		case slices.Contains([]string{"file", "output", "secret", "secret-file", "var-file", "fingerprint"}, f.Name),
			// These need --fresh, or a value that the record already has. The examples cover them.
			command.Name() == "apply" && slices.Contains([]string{"fresh", "upgrade", "replace", "commit", "promote"}, f.Name),
			command.Name() == "sync" && slices.Contains([]string{"dry-run", "connection"}, f.Name),
			command.Name() == "plan" && slices.Contains([]string{"new", "parallel"}, f.Name),
			f.Name == "unset" && command.Parent().Name() != "resource", f.Name == "remove-variable-set",
			command.CommandPath() == "plangate grant create":
			return
		case firstChoice.MatchString(f.Usage):
			value = firstChoice.FindStringSubmatch(f.Usage)[1]
		case f.Name == "ref" && f.Value.Type() == "stringArray":
			value = "x=network/id"
		case f.Name == "script-file":
			value = "fetch.sh"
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
	w, mux := &fakeService{t: t, called: map[string]int{}}, http.NewServeMux()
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
		"shared.tfvars": "size = 1", ".terraform.lock.hcl": "# Locks.", "fetch.sh": "true",
		"plangate.yaml":   "deployments: {d: {environment: dev, runner: r, owner: o, project: p}}\nenvironments: {dev: }",
		"deployment.json": `{"resources": [{"name": "db"}]}`,
	} {
		write(t, dir, name, text)
	}

	for _, command := range leaves(newRoot()) {
		require.NotEmpty(t, command.Example, command.CommandPath())
		if command.Name() == "verify" {
			continue // It is offline, and the journey runs it.
		}
		if command.Parent().Name() == "setup" && command.Name() != "identity" {
			// These would go on to call Azure. The tests in e2e/ci run them against doubles.
			assert.ErrorContains(t, execute(t, words(command.Example)[1:]), "give the subscription's id")
			continue
		}
		text := strings.NewReplacer("\\\n", "", "https://plangate.example.com", server.URL).Replace(command.Example)
		for example := range strings.Lines(text) {
			example, _, _ = strings.Cut(example, " > ")
			args := words(example)[1:]
			// An example that gets as far as asking a question has been parsed correctly.
			err := execute(t, args)
			if err != nil && strings.Contains(err.Error(), "no terminal") {
				continue
			}
			if command.Name() == "sync" && !slices.Contains(args, "--allow-controls") {
				assert.ErrorContains(t, err, "--allow-controls", example)
				continue
			}
			assert.NoError(t, err, example)
			if slices.Contains(args, "--new") {
				continue // It takes none of the options of a single plan.
			}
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

func TestEveryColumnOfATableIsAFieldOfItsRoutesAnswer(t *testing.T) {
	t.Parallel()
	w := &fakeService{t: t}
	require.NoError(t, json.Unmarshal(readDocument(devtest.New(t, devtest.Options{})), &w.document))
	answers := map[string]schema{}
	for pattern, methods := range w.document.Paths {
		for method, described := range methods {
			name := strings.ToUpper(method) + " " + parameter.ReplaceAllString(strings.TrimPrefix(pattern, "/api"), "*")
			for status, response := range described.Responses {
				if strings.HasPrefix(status, "2") {
					answers[name] = w.resolve(response.Content["application/json"].Schema)
				}
			}
		}
	}
	checked := 0
	for _, command := range leaves(newRoot()) {
		columns := command.Annotations["columns"]
		row := answers[parameter.ReplaceAllString(command.Annotations["route"], "*")]
		if row.Properties == nil || columns == "*" {
			continue // The command prints no table.
		}
		if list, isList := row.Properties["items"]; isList {
			row = *list.Items
		}
		for column := range strings.FieldsSeq(columns) {
			heading, fieldPath, _ := strings.Cut(column, "=")
			field := row
			for name := range strings.SplitSeq(cmp.Or(fieldPath, heading), ".") {
				fields := w.resolve(field).Properties
				assert.Contains(t, slices.Collect(maps.Keys(fields)), name, "%s: %s", command.CommandPath(), column)
				field = fields[name]
			}
			checked++
		}
	}
	require.Greater(t, checked, 200)
}

// BenchmarkCommandTree measures what the client's commands add to the start of every other.
func BenchmarkCommandTree(b *testing.B) {
	for b.Loop() {
		newRoot()
	}
}
