package rootmodule

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"
)

func TestOverridesComeAfterEveryFileOfTheRootModule(t *testing.T) {
	for last, existing := range map[string][]string{
		"plangate": {"main.tf", "override.tf"}, "ü_override.tofu": {"zzz_override.tf", "ü_override.tofu"},
	} {
		root, err := Overrides{Backend: "azurerm"}.Render(existing)
		require.NoError(t, err)
		assert.Equal(t, []string{last + "_override.tf", last + "_variables.tf"}, slices.Sorted(maps.Keys(root.Files)))
		assert.Contains(t, string(root.Files[last+"_override.tf"]), `backend "azurerm" {}`)
	}
}

func TestASignInHasItsSettingsAsLiteralsAndItsCredentialsInTheEnvironment(t *testing.T) {
	const hostile = "${file(\"x\")}\"\n}\nresource \"a\" \"b\" {"
	root, err := Overrides{
		SensitiveVariables: []string{hostile}, SensitiveOutputs: []string{hostile},
		SignIns: []SignIn{{
			Provider: "azurerm", Alias: "hub-1", Credentials: []string{"client_secret", "client_certificate"},
			Settings: values(t, `{"client_id": "${file(\"x\")}\"\n}\nresource \"a\" \"b\" {", "use_oidc": false}`),
		}},
		Credentials: map[string]map[string]string{"hub-1": {"client_secret": "USER credential"}},
	}.Render(nil)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"TF_VAR_plangate__hub_1__client_secret": "USER credential"}, root.Env)
	assert.Regexp(t, `ephemeral += true`, string(root.Files["plangate_variables.tf"]))
	for name, content := range root.Files {
		assert.NotContains(t, string(content), "USER", name)
	}

	file, diags := hclsyntax.ParseConfig(root.Files["plangate_override.tf"], "", hcl.InitialPos)
	require.Empty(t, diags)
	body, ok := file.Body.(*hclsyntax.Body)
	require.True(t, ok)
	variables := cty.ObjectVal(map[string]cty.Value{"plangate__hub_1__client_secret": cty.StringVal("from the variable")})
	got := map[string]cty.Value{}
	for _, block := range body.Blocks {
		for name, attribute := range block.Body.Attributes {
			value, diags := attribute.Expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"var": variables}})
			require.Empty(t, diags)
			got[strings.Join([]string{block.Type, block.Labels[0], name}, " ")] = value
		}
	}
	assert.Equal(t, map[string]cty.Value{
		"variable " + hostile + " sensitive": cty.True, "output " + hostile + " sensitive": cty.True,
		"provider azurerm alias": cty.StringVal("hub-1"), "provider azurerm use_oidc": cty.False,
		"provider azurerm client_id":          cty.StringVal(hostile),
		"provider azurerm client_secret":      cty.StringVal("from the variable"),
		"provider azurerm client_certificate": cty.StringVal(""),
	}, got)
}

func TestFaultyOverridesAreRefused(t *testing.T) {
	const injection = "a = 1\n}\nresource"
	for want, overrides := range map[string]Overrides{
		"is not a backend":   {Backend: "http"},
		"aliases.setting":    {SignIns: []SignIn{{Alias: "setting", Settings: values(t, `{"a = 1\n}": 1}`)}}},
		"aliases.credential": {SignIns: []SignIn{{Alias: "credential", Credentials: []string{injection}}}},
	} {
		_, err := overrides.Render(nil)
		assert.ErrorContains(t, err, want)
	}
}
