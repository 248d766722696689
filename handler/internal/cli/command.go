package cli

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"
)

// commandSpec describes one command: its help, its flags, the route that it calls, and how the answer is printed.
type commandSpec struct {
	// use is the verb and its arguments, such as "review DEPLOYMENT [NUMBER]".
	use string
	// route is the method and the path below /api, such as "GET /modules/{MODULE}".
	route       string
	short, long string
	// example is what follows the command and sample values of its required arguments. Each line that is not indented
	// starts another example.
	example string
	flags   []flagSpec
	// fixed holds the fields of the request's body, or of its query if it has none, that no flag sets.
	fixed object
	// editedPath is the path of a record that the command reads first. The flags are then applied to that record.
	editedPath string
	// columns are the fields that a table shows, each as "path" or "HEADING=path". See [allFields].
	columns string
	// next is the command to suggest afterwards. It may name {ARGUMENTS} and {fields} of the answer.
	next string
	// editBody changes the request's body after the flags have been applied, for what a flag's spec cannot express.
	editBody func(*invocation, object) error
	// show prints the answer as text, for answers that suit neither a table nor a list of fields.
	show func(*invocation, []byte) error
	// after adds notes to an answer that has been printed as text.
	after func(*invocation, []byte)
	// hasWarnings is set if the answer lists warnings about guardrails, which are printed as plangate check prints them.
	hasWarnings bool
	// checkAnswer returns an error if a successful request reports a failure, such as a failed test.
	checkAnswer func(answer []byte) error
	// run, if set, does the whole work of the command in place of the single request.
	run func(*invocation) error
	// offline is set if run needs no sign-in.
	offline bool
}

// allFields, as the columns, shows every field on a line of its own.
const allFields = "*"

// samples are the values of arguments in examples.
var samples = map[string]string{
	"DEPLOYMENT": "billing-prod", "RESOURCE": "db", "MODULE": "postgres", "VERSION": "2.0.1", "NUMBER": "41",
	"GUARDRAIL": "naming", "CONNECTION": "azure-billing", "ENVIRONMENT": "prod", "RUNNER": "github",
	"CONTAINER": "tfstate", "CHANNEL": "ops", "IDENTITY": "ci", "PRINCIPAL": "group:billing", "ROLE": "deployer",
	"UPGRADE": "postgres-2", "WEBHOOK": "github", "COPY": "billing-test", "SET": "shared",
	"TEXT": "postgres", "STEP": "checkov", "DIR": "policy", "FILE": "plan.json",
}

func sample(argument string) string {
	if value, ok := samples[argument]; ok {
		return value
	}
	return argument
}

func (c *commandSpec) method() string {
	method, _, _ := strings.Cut(c.route, " ")
	return method
}

func (c *commandSpec) path() string {
	_, path, _ := strings.Cut(c.route, " ")
	return path
}

func (c *commandSpec) hasBody() bool {
	return c.method() == http.MethodPost || c.method() == http.MethodPut
}

// arguments returns the names of all arguments, and how many are required.
func (c *commandSpec) arguments() (names []string, required int) {
	for _, word := range strings.Fields(c.use)[1:] {
		names = append(names, strings.Trim(word, "[]"))
		if word[0] != '[' {
			required++
		}
	}
	return names, required
}

func (c commandSpec) command(parent string) *cobra.Command {
	names, required := c.arguments()
	command := &cobra.Command{
		Use: c.use, Short: c.short, Example: c.examples(parent, names[:required]),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < required || len(args) > len(names) {
				return unusable("Run it as: %s %s", parent, c.use)
			}
			return nil
		},
		ValidArgsFunction: c.completeArgument,
		RunE: func(command *cobra.Command, args []string) error {
			return withExitCode(c.withFlagNames(c.execute(command, args)))
		},
	}
	if c.long != "" {
		command.Long = c.short + ".\n\n" + c.long
	}
	if c.show == nil && c.run == nil {
		// A test reads these, to check each column against the route's answer in the OpenAPI document.
		command.Annotations = map[string]string{"route": c.route, "columns": c.columns}
	}
	for _, f := range c.flags {
		f.define(command)
	}
	command.Flags().StringP("output", "o", "text", "`format`: text or json")
	return command
}

func (c *commandSpec) examples(parent string, required []string) string {
	verb, _, _ := strings.Cut(c.use, " ")
	start := "  " + parent + " " + verb
	for _, name := range required {
		start += " " + sample(name)
	}
	lines := strings.Split(c.example, "\n")
	for i, rest := range lines {
		if !strings.HasPrefix(rest, " ") {
			lines[i] = strings.TrimRight(start+" "+rest, " ")
		}
	}
	return strings.Join(lines, "\n")
}

func (c *commandSpec) execute(command *cobra.Command, args []string) error {
	inv, err := newInvocation(c, command, args)
	switch {
	case err != nil:
		return err
	case c.run != nil:
		return c.run(inv)
	default:
		return inv.request()
	}
}
