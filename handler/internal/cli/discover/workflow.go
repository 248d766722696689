package discover

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// workflow is a custom workflow of Atlantis.
type workflow struct {
	Plan, Apply struct{ Steps []step }
}

// step is a step of a workflow. Atlantis takes a bare name, or a map from the name to a command or to settings.
type step struct {
	kind string
	// text is the command of a run step, or the variable's name for an env step.
	text      string
	arguments []string
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *step) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&s.kind)
	}
	var byKind map[string]stepSettings
	if err := node.Decode(&byKind); err != nil {
		return err
	}
	for kind, settings := range byKind {
		*s = step{kind: kind, text: settings.Name + " " + settings.Command, arguments: settings.Arguments}
	}
	if len(byKind) != 1 {
		return fmt.Errorf("line %d: a step has one key, such as init or run", node.Line)
	}
	return nil
}

type stepSettings struct {
	Name, Command string
	Arguments     []string `yaml:"extra_args"`
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *stepSettings) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&s.Command)
	}
	type plain stepSettings
	return node.Decode((*plain)(s))
}

var (
	// selectsState matches a command or an environment variable that can point the engine at another state.
	selectsState = regexp.MustCompile(`backend|workspace (select|new)|TF_WORKSPACE|TF_CLI_ARGS|terragrunt`)
	shellWord    = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
	quotes       = strings.NewReplacer(`"`, "", "'", "")
	// harmless lists the engine's flags that change neither the state that is used nor what is planned.
	harmless = []string{
		"upgrade", "reconfigure", "input", "lock", "lock-timeout", "lockfile", "no-color", "parallelism",
		"compact-warnings",
	}
)

// followWorkflow gives a candidate what a workflow passes to the engine. It never quotes a command or a value, because
// either can hold a secret.
func (s *search) followWorkflow(c *candidate, p project, w workflow) {
	builtIn, custom, uncertain := map[string]bool{}, false, false
	for _, step := range w.Plan.Steps {
		if step.kind == "init" || step.kind == "plan" {
			builtIn[step.kind] = true
			s.followArguments(c, p, step.arguments)
		}
	}
	for _, step := range slices.Concat(w.Plan.Steps, w.Apply.Steps) {
		if !slices.Contains([]string{"init", "plan", "show", "apply"}, step.kind) {
			custom, uncertain = true, uncertain || selectsState.MatchString(step.text)
		}
	}
	switch {
	case uncertain || len(w.Plan.Steps) > 0 && len(builtIn) < 2:
		c.block("The workflow %q sets up the engine with its own commands. Check which state and variables they use.",
			p.Workflow)
	case custom:
		c.need("The workflow %q has custom steps, which Plangate does not run. Check that the code works without them.",
			p.Workflow)
	}
}

func (s *search) followArguments(c *candidate, p project, arguments []string) {
	const unreadable = "The arguments of the workflow %q cannot be read with certainty. Check which state and " +
		"variables they give."
	line := strings.Join(arguments, " ")
	if strings.Contains(line, "$(") || strings.Contains(line, "`") {
		c.block(unreadable, p.Workflow)
		return
	}
	// Atlantis gives PROJECT_NAME, REPO_REL_DIR and the like only to custom steps.
	known := map[string]string{"WORKSPACE": p.Workspace}
	for words := shellWord.FindAllString(line, -1); len(words) > 0; {
		word := quotes.Replace(words[0])
		if !strings.HasPrefix(word, "-") {
			c.block(unreadable, p.Workflow)
			return
		}
		flag, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		words = words[1:]
		if !hasValue && len(words) > 0 && !strings.HasPrefix(quotes.Replace(words[0]), "-") {
			value, words = quotes.Replace(words[0]), words[1:]
		}
		value = os.Expand(value, func(name string) string { return cmp.Or(known[name], "$"+name) })
		s.followArgument(c, p, flag, value)
	}
}

func (s *search) followArgument(c *candidate, p project, flag, value string) {
	name, setting, isPair := strings.Cut(value, "=")
	file, inside := tfconfig.Join(c.root.Dir, value)
	switch {
	case flag == "var":
		c.passed = append(c.passed, name)
		if c.root.declares(name) {
			c.need("The workflow %q sets the variable %s. Give it a value in the deployment.", p.Workflow, name)
		}
	case flag == "backend-config" && isPair:
		if tfconfig.IsStateSetting(name) {
			c.backend[name] = setting
		}
	case flag != "backend-config" && flag != "var-file":
		if !slices.Contains(harmless, flag) {
			c.need("The workflow %q passes -%s, which Plangate does not.", p.Workflow, flag)
		}
	case !inside || strings.HasPrefix(value, "/") || !s.has("", file):
		c.block("The workflow %q passes a file that is not in the clone as -%s. Check what it sets.", p.Workflow, flag)
	case flag == "var-file":
		s.addVariableFile(c, file)
	default:
		s.addBackendFile(c, file)
	}
}
