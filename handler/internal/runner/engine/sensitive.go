package engine

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

var (
	codeFile    = regexp.MustCompile(`\.(tf|tofu)(\.json)?$`)
	autoVarFile = regexp.MustCompile(`(^terraform|\.auto)\.tfvars(\.json)?$`)
	codeSchema  = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "output", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "locals"},
	}}
)

// symbol identifies a variable, a local value or an output. module is the engine's key for the module that declares it.
type symbol struct{ module, kind, name string }

// origin is an expression that gives a symbol its value, with the key of the module that contains the expression.
type origin struct {
	module     string
	expression hcl.Expression
}

// tracer follows the values of sensitive variables back to where they are written or stored.
type tracer struct {
	origins   map[symbol][]origin
	sensitive []symbol
	state     *State
	// seen holds the references that have been followed already, by module and source position.
	seen  map[[2]string]bool
	texts []string
}

// SensitiveValues returns the strings and numbers that flow into the sensitive variables of every module. A failed plan
// marks sensitive values only on the objects that were planned successfully, while the error comes from an object that
// was not. So the values are found by reading the code instead.
//
// state may be nil. Files that cannot be read or parsed are skipped, because the engine got no values from them either.
func (e *Engine) SensitiveValues(state *State) []string {
	t := &tracer{origins: map[symbol][]origin{}, state: state, seen: map[[2]string]bool{}}
	for name, data := range e.varTexts {
		t.addVariables(parse(name, data))
	}
	for key, dir := range e.moduleDirs() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case codeFile.MatchString(name):
				t.addCode(key, parseFile(dir, name))
			case key == "" && autoVarFile.MatchString(name):
				t.addVariables(parseFile(dir, name))
			}
		}
	}
	for _, variable := range t.sensitive {
		t.follow(variable, nil)
	}
	return t.texts
}

// readVarFiles reads the variable files up front, because a file with secrets is deleted as soon as the engine has read
// it.
func readVarFiles(config Config) map[string][]byte {
	texts := map[string][]byte{}
	for _, name := range config.VarFiles {
		if !filepath.IsAbs(name) {
			name = filepath.Join(config.Dir, name)
		}
		texts[name], _ = os.ReadFile(name)
	}
	return texts
}

// moduleDirs returns the directories of the installed modules by their keys. The root module's key is empty.
func (e *Engine) moduleDirs() map[string]string {
	var manifest struct{ Modules []struct{ Key, Dir string } }
	data, _ := os.ReadFile(filepath.Join(e.config.Dir, DataDir, "modules", "modules.json"))
	_ = json.Unmarshal(data, &manifest)
	dirs := map[string]string{"": e.config.Dir}
	for _, module := range manifest.Modules {
		dirs[module.Key] = module.Dir
		if !filepath.IsAbs(module.Dir) {
			dirs[module.Key] = filepath.Join(e.config.Dir, module.Dir)
		}
	}
	return dirs
}

func parseFile(dir, name string) hcl.Body {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return parse(name, data)
}

func parse(name string, data []byte) hcl.Body {
	read := hclparse.NewParser().ParseHCL
	if strings.HasSuffix(name, ".json") {
		read = hclparse.NewParser().ParseJSON
	}
	if file, _ := read(data, name); file != nil && file.Body != nil {
		return file.Body
	}
	return hcl.EmptyBody()
}

func (t *tracer) add(s symbol, writtenIn string, attribute *hcl.Attribute) {
	if attribute != nil {
		t.origins[s] = append(t.origins[s], origin{writtenIn, attribute.Expr})
	}
}

func (t *tracer) addVariables(file hcl.Body) {
	attributes, _ := file.JustAttributes()
	for name, attribute := range attributes {
		t.add(symbol{"", "var", name}, "", attribute)
	}
}

func (t *tracer) addCode(module string, file hcl.Body) {
	content, _, _ := file.PartialContent(codeSchema)
	for _, block := range content.Blocks {
		attributes, _ := block.Body.JustAttributes()
		switch block.Type {
		case "variable":
			variable := symbol{module, "var", block.Labels[0]}
			t.add(variable, module, attributes["default"])
			if isTrue(attributes["sensitive"]) || isTrue(attributes["ephemeral"]) {
				t.sensitive = append(t.sensitive, variable)
			}
		case "output":
			t.add(symbol{module, "output", block.Labels[0]}, module, attributes["value"])
		case "module":
			for name, attribute := range attributes {
				t.add(symbol{childKey(module, block.Labels[0]), "var", name}, module, attribute)
			}
		default:
			for name, attribute := range attributes {
				t.add(symbol{module, "local", name}, module, attribute)
			}
		}
	}
}

func childKey(module, call string) string { return strings.TrimPrefix(module+"."+call, ".") }

func isTrue(attribute *hcl.Attribute) bool {
	if attribute == nil {
		return false
	}
	value, _ := attribute.Expr.Value(nil)
	return value.RawEquals(cty.True) || value.RawEquals(cty.StringVal("true"))
}

// follow collects the values that flow into a symbol. If the symbol's value is a literal, steps narrows it to the part
// that a reference selects.
func (t *tracer) follow(s symbol, steps hcl.Traversal) {
	for _, o := range t.origins[s] {
		// Without variables in the context, parts that depend on a reference evaluate to unknown and literal parts are
		// kept.
		value, _ := o.expression.Value(&hcl.EvalContext{})
		if part, diags := steps.TraverseRel(value); !diags.HasErrors() {
			value = part
		}
		t.collect(value)
		if value.IsWhollyKnown() {
			continue
		}
		for _, reference := range o.expression.Variables() {
			t.followReference(o.module, reference)
		}
	}
}

func (t *tracer) followReference(module string, reference hcl.Traversal) {
	names := []string{reference.RootName()}
	for _, step := range reference[1:] {
		if attribute, isName := step.(hcl.TraverseAttr); isName {
			names = append(names, attribute.Name)
		}
	}
	place := [2]string{module, reference.SourceRange().String()}
	if t.seen[place] || len(names) < 2 {
		return
	}
	t.seen[place] = true
	switch {
	case names[0] == "var" || names[0] == "local":
		t.follow(symbol{module, names[0], names[1]}, reference[2:])
	case names[0] == "module" && len(names) > 2:
		t.follow(symbol{childKey(module, names[1]), "output", names[2]}, nil)
	case t.state != nil:
		t.texts = t.state.appendAttribute(t.texts, names)
	}
}

func (t *tracer) collect(value cty.Value) {
	data, _ := ctyjson.SimpleJSONValue{Value: cty.UnknownAsNull(value)}.MarshalJSON()
	t.texts = rootmodule.AppendJSONTexts(t.texts, data)
}
