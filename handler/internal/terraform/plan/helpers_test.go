package plan_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
)

type object = map[string]any

var (
	keyed     = plan.Redaction{Key: []byte("the key of one deployment")}
	noContext = plan.Context{}
)

func read[T string | []byte](t require.TestingT, data T) *plan.Plan {
	p, err := plan.Read(bytes.NewReader([]byte(data)))
	require.NoError(t, err)
	return p
}

func redacted[T string | []byte](t require.TestingT, data T, how plan.Redaction) *plan.Plan {
	p := read(t, data)
	p.Redact(how)
	return p
}

func text(t require.TestingT, p *plan.Plan) string {
	data, err := p.JSON()
	require.NoError(t, err)
	return string(data)
}

func marshal(t require.TestingT, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

func unmarshal(t require.TestingT, data []byte) object {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	var doc object
	require.NoError(t, d.Decode(&doc))
	return doc
}

// at follows keys and indexes down from v.
func at(v any, steps ...any) any {
	for _, step := range steps {
		switch step := step.(type) {
		case string:
			o, _ := v.(object)
			v = o[step]
		case int:
			list, _ := v.([]any)
			v = list[step]
		}
	}
	return v
}

// planOf returns a plan with the given members.
func planOf(members ...string) string {
	return `{"format_version":"1.2","errored":false,` + strings.Join(members, ",") + `}`
}

func changesOf(entries ...string) string {
	return `"resource_changes":[` + strings.Join(entries, ",") + `]`
}

// changeOf returns an entry of resource_changes for demo_thing.NAME, with further members of its change.
func changeOf(name, actions, members string) string {
	return fmt.Sprintf(`{"address":%q,"mode":"managed","type":"demo_thing","name":"it","provider_name":"demo",`+
		`"change":{"actions":[%s],%s}}`, "demo_thing."+name, actions, members)
}

// single returns a plan that changes only demo_thing.it.
func single(actions, members string) string {
	return planOf(changesOf(changeOf("it", actions, members)))
}

func eachEngine(t *testing.T, name string, test func(t *testing.T, data []byte)) {
	t.Helper()
	for _, engine := range plantest.Engines() {
		t.Run(name+"."+engine, func(t *testing.T) { test(t, plantest.JSON(t, name, engine)) })
	}
}

func sentences(changes []plan.Change) []string {
	var all []string
	for _, c := range changes {
		all = append(all, c.Sentence)
	}
	return all
}

func messages(differences []plan.Difference) []string {
	var all []string
	for _, d := range differences {
		all = append(all, d.Message)
	}
	return all
}

// requireStable checks what the service relies on when it redacts a runner's plan a second time.
func requireStable(t require.TestingT, p *plan.Plan, how plan.Redaction) {
	again := redacted(t, text(t, p), how)
	require.Equal(t, text(t, p), text(t, again))
	require.Equal(t, p.Fingerprint(noContext), again.Fingerprint(noContext))
}
