package rootmodule

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

const (
	azurerm = "registry.opentofu.org/hashicorp/azurerm"
	random  = "registry.opentofu.org/hashicorp/random"
)

var (
	digest = strings.Repeat("a", 64)
	tofu   = Target{Engine: "opentofu", EngineVersion: "1.11.5", Backend: "local"}
)

func locked(source, version string) Provider {
	return Provider{Source: source, Version: version, Hashes: []string{"h1:AAAA"}}
}

func values(t *testing.T, text string) map[string]json.RawMessage {
	t.Helper()
	var parsed map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(text), &parsed))
	return parsed
}

func TestUsersTextReachesNoConfigurationFile(t *testing.T) {
	target := tofu
	target.Credentials = map[string]map[string]string{"prod": {"client_secret": "USER credential"}}
	root, err := Render(Spec{
		Providers: []Provider{locked(azurerm, "4.74.0")},
		Aliases: []Alias{{
			Name: "prod", Source: azurerm, Credentials: []string{"client_secret"},
			Settings: values(t, `{"a": "USER", "b": {"tags": {"USER key": "USER"}, "c": ["USER", {"d": "USER"}]}}`),
		}},
		Calls: []Call{{Key: "a", Archive: digest}, {
			Key: "b", Archive: digest, Inputs: values(t, `{"x": "USER", "y": {"USER": [null, "USER"]}}`),
			References: []Reference{{Path: []string{"y", "USER", "0"}, Key: "a", Output: `ids["USER"] /* USER */`}},
			Secrets: map[string]SecretInput{
				"kept":       {Value: json.RawMessage(`"USER kept"`)},
				"short-life": {Value: json.RawMessage(`"USER fleeting"`), Ephemeral: true},
			},
		}},
		Imports: []Import{{To: "module.a.x.y", ID: "USER"}},
	}, target)
	require.NoError(t, err)

	for name, content := range root.Files {
		assert.NotContains(t, string(content), "USER", name)
	}
	assert.Contains(t, string(root.Variables), "USER kept")
	assert.NotRegexp(t, "fleeting|credential", string(root.Variables))
	assert.Equal(t, map[string]string{
		"TF_VAR_azurerm__prod__client_secret": "USER credential",
		"TF_VAR_b__short_life":                `"USER fleeting"`,
	}, root.Env)
}

func TestReferencesLandAtAnyDepthAndLeaveTheRestAlone(t *testing.T) {
	const input = `{"${k}": [1, {"0": %[1]s, "//": 9007199254740993}, [%[1]s]], "\"": %[1]s, "rest": "%%{ if }"}`
	root, err := Render(Spec{Calls: []Call{{
		Key: "b", Archive: digest, Inputs: values(t, `{"x": `+fmt.Sprintf(input, "null")+`}`),
		References: []Reference{
			{Path: []string{"x", "${k}", "1", "0"}, Key: "a", Output: "id"},
			{Path: []string{"x", "${k}", "2", "0"}, Key: "a", Output: "id"},
			{Path: []string{"x", `"`}, Key: "a", Output: "id"},
		},
	}, {Key: "a", Archive: digest}}}, tofu)
	require.NoError(t, err)

	literal := func(text []byte) cty.Value {
		expression, diags := hcljson.ParseExpression(text, "")
		require.Empty(t, diags)
		value, diags := expression.Value(nil)
		require.Empty(t, diags)
		return value
	}
	file, diags := hclsyntax.ParseConfig(root.Files["main.tf"], "", hcl.InitialPos)
	require.Empty(t, diags)
	body, ok := file.Body.(*hclsyntax.Body)
	require.True(t, ok)
	got, diags := body.Blocks[0].Body.Attributes["x"].Expr.Value(&hcl.EvalContext{
		Variables: map[string]cty.Value{"var": literal(root.Variables), "module": literal([]byte(`{"a": {"id": "A"}}`))},
		Functions: map[string]function.Function{"merge": stdlib.MergeFunc},
	})
	require.Empty(t, diags)
	gotJSON, err := ctyjson.SimpleJSONValue{Value: got}.MarshalJSON()
	require.NoError(t, err)
	assert.True(t, literal(fmt.Appendf(nil, input, `"A"`)).RawEquals(got), "%s", gotJSON)
}

func TestProvidersGetNaturalNamesAndAzurermItsDefaults(t *testing.T) {
	const fork = "registry.opentofu.org/acme/random"
	for version, registration := range map[string]string{
		"4.74.0": `"resource_provider_registrations": "none"`, "3.117.0": `"skip_provider_registration": true`,
	} {
		root, err := Render(Spec{
			Providers: []Provider{locked(random, "3.9.0"), locked(fork, "1.0.0"), locked(azurerm, version)},
			Aliases: []Alias{{Name: "hub", Source: azurerm, Settings: values(t,
				`{"features": {"key_vault": [{"purge": false}]}, "resource_provider_registrations": "core"}`)}},
			Calls: []Call{{Key: "a", Archive: digest, Providers: []Binding{
				{Name: "random", Source: fork}, {Name: "azurerm.peer", Source: azurerm, Alias: "hub"},
			}}},
		}, tofu)
		require.NoError(t, err)
		assert.JSONEq(t, `{
			"terraform": {"required_version": "1.11.5", "backend": {"local": {}}, "required_providers": {
				"azurerm": {"source": "`+azurerm+`", "version": "`+version+`"},
				"acme-random": {"source": "`+fork+`", "version": "1.0.0"},
				"hashicorp-random": {"source": "`+random+`", "version": "3.9.0"}}},
			"provider": {"azurerm": [{"features": {}, `+registration+`}, {"alias": "hub",
				"features": {"key_vault": [{"purge": "${var.azurerm__hub__features.key_vault[0].purge}"}]},
				"resource_provider_registrations": "${var.azurerm__hub__resource_provider_registrations}"}]}
		}`, string(root.Files["providers.tf.json"]))
		assert.Regexp(t, `random += acme-random\s+azurerm.peer = azurerm.hub`, string(root.Files["main.tf"]))
	}
}

func TestAFaultySpecIsRefusedNamingTheFault(t *testing.T) {
	const injection = "a\"{}\nresource"
	refer := func(s *Spec, path ...string) {
		s.Calls[0].References = append(s.Calls[0].References, Reference{Path: path, Key: "a", Output: "id"})
	}
	for want, spoil := range map[string]func(*Spec){
		"calls[0].key":               func(s *Spec) { s.Calls[0].Key = injection },
		"key of two":                 func(s *Spec) { s.Calls = append(s.Calls, s.Calls[0]) },
		"a.archive":                  func(s *Spec) { s.Calls[0].Archive = "../x" },
		"a.path":                     func(s *Spec) { s.Calls[0].Path = "../x" },
		"a.inputs.count":             func(s *Spec) { s.Calls[0].Inputs["count"] = json.RawMessage("2") },
		"a.secrets.source":           func(s *Spec) { s.Calls[0].Secrets["source"] = SecretInput{Value: []byte("1")} },
		"both as a secret":           func(s *Spec) { s.Calls[0].Secrets["x"] = SecretInput{Value: []byte("1")} },
		"a.outputs":                  func(s *Spec) { s.Calls[0].Outputs = []Output{{Name: injection}} },
		"a.providers":                func(s *Spec) { s.Calls[0].Providers = []Binding{{Name: injection, Source: random}} },
		"has no alias":               func(s *Spec) { s.Calls[0].Providers = []Binding{{"x", random, injection}} },
		"index \"1\" of a list of 1": func(s *Spec) { refer(s, "x", "1") },
		"neither an object nor":      func(s *Spec) { refer(s, "x", "0", "k") },
		"overlaps":                   func(s *Spec) { refer(s, "x", "0"); refer(s, "x") },
		"no Resource with the key":   func(s *Spec) { refer(s, "x"); s.Calls[0].Key = "b" },
		"forget[0]":                  func(s *Spec) { s.Forget = []string{injection} },
		"still in use":               func(s *Spec) { s.Forget = []string{"a"} },
		"imports[0].to":              func(s *Spec) { s.Imports = []Import{{To: "module.a"}} },
		"moves[0].from":              func(s *Spec) { s.Moves = []Move{{From: injection, To: "module.a"}} },
		"not a checksum":             func(s *Spec) { s.Providers[0].Hashes = []string{injection} },
		"not an output":              func(s *Spec) { refer(s, "x"); s.Calls[0].References[0].Output = injection },
		"not an exact version":       func(s *Spec) { s.Providers[0].Version = ">= 1" },
		"not a full address":         func(s *Spec) { s.Providers[0].Source = "hashicorp/random" },
		"credentials have no":        func(s *Spec) { s.Aliases = []Alias{{"p", random, nil, []string{"token"}}} },
	} {
		spec := Spec{Providers: []Provider{locked(random, "3.9.0")}, Calls: []Call{
			{Key: "a", Archive: digest, Inputs: values(t, `{"x": [null]}`), Secrets: map[string]SecretInput{}},
		}}
		spoil(&spec)
		_, err := Render(spec, tofu)
		assert.ErrorContains(t, err, want)
	}
}

func TestSettingsMayNotHoldMetaArguments(t *testing.T) {
	deep := strings.Repeat("[", maxDepth+2) + strings.Repeat("]", maxDepth+2)
	var refused []string
	for _, fault := range CheckSettings(values(t, `{"alias": "x", "version": "1", "for_each": [], "dynamic": {},
		"//": "", "a b": 1, "deep": `+deep+`, "region": "${x}", "features": {"version": 1}}`)) {
		refused = append(refused, fault.Name)
	}
	assert.ElementsMatch(t, []string{"alias", "version", "for_each", "dynamic", "//", "a b", "deep"}, refused)
}

func TestAnAddressIsRewrittenFromItsParts(t *testing.T) {
	for text, want := range map[string]string{
		`module.a`:                       `module.a`,
		`module.a.module.b["x"].t.n[0]`:  `module.a.module.b["x"].t.n[0]`,
		"module.a.t.n /* } */":           `module.a.t.n`,
		`module.a.t.n["\u0024{file()}"]`: `module.a.t.n["$${file()}"]`,
	} {
		got, err := parseAddress(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.String())
	}
	for _, text := range []string{
		"", "t.n", "module", "module.a.t", "module.a.t.n.id", "module.a.t.n[0][1]", "module.a.t.n[1.5]",
		"module.a.t.n[1e99]", "module.a.t.n[*]", `module.a.t.n["${x}"]`, "module.a.data.t.n", "module.a\n}", "-lock=false",
	} {
		_, err := parseAddress(text)
		assert.Error(t, err, text)
	}
}

func TestAnEngineThatIsTooOldForTheJobIsRefused(t *testing.T) {
	assert.ErrorContains(t, CheckEngine("opentofu", "1.10.9"), "choose 1.11.0 or later")
	assert.ErrorContains(t, CheckEngine("terraform", "1.5.6"), "choose 1.5.7 or later")
	assert.ErrorContains(t, CheckEngine("terraform", "1.15"), "not an exact version")
	assert.ErrorContains(t, CheckEngine("pulumi", "3.0.0"), "not an engine")
	assert.NoError(t, CheckEngine("terraform", "1.5.7"))

	_, err := Render(Spec{}, Target{Engine: "terraform", EngineVersion: "1.9.8", Backend: "local"})
	assert.ErrorContains(t, err, "has no ephemeral variables")
	_, err = Render(Spec{}, Target{Engine: "terraform", EngineVersion: "1.10.0", Backend: "local"})
	assert.NoError(t, err)
}
