package cli

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"
)

// call describes one command.
type call struct {
	// use is the verb and its arguments, such as "review DEPLOYMENT [NUMBER]".
	use string
	// route is the method and the path below /api, such as "GET /modules/{MODULE}".
	route       string
	short, long string
	// example follows a sample of each required argument. Each line that is not indented starts an example.
	example string
	flags   []field
	// fixed holds the fields of the body that no flag sets.
	fixed object
	// edits is the path of a record that is read first, and that the flags then change.
	edits string
	// columns are the fields that a table shows, each as "path" or "HEADING=path". See [allFields].
	columns string
	// next is the command to suggest afterwards. It may name {ARGUMENTS} and {fields} of the answer.
	next string
	// amend finishes a body that flags alone cannot describe.
	amend func(*session, object) error
	// show prints the answer for people, where neither a table nor a list of fields will do.
	show func(*session, []byte) error
	// warns is set if the answer lists faults of guardrails, which are printed as plangate check prints them.
	warns bool
	// judge returns the exit for an answer that can be bad news.
	judge func(answer []byte) error
	// run replaces the one request.
	run func(*session) error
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
	"DIR": "policy", "FILE": "plan.json",
}

func sample(argument string) string {
	if value, ok := samples[argument]; ok {
		return value
	}
	return argument
}

func (c *call) method() string {
	method, _, _ := strings.Cut(c.route, " ")
	return method
}

func (c *call) path() string {
	_, path, _ := strings.Cut(c.route, " ")
	return path
}

func (c *call) hasBody() bool { return c.method() == http.MethodPost || c.method() == http.MethodPut }

// arguments returns the names of all arguments, and how many are required.
func (c *call) arguments() (names []string, required int) {
	for _, word := range strings.Fields(c.use)[1:] {
		names = append(names, strings.Trim(word, "[]"))
		if word[0] != '[' {
			required++
		}
	}
	return names, required
}

func (c call) command(parent string) *cobra.Command {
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
			return ending(c.inFlags(c.execute(command, args)))
		},
	}
	if c.long != "" {
		command.Long = c.short + ".\n\n" + c.long
	}
	for _, f := range c.flags {
		f.define(command)
	}
	command.Flags().StringP("output", "o", "text", "`format`: text or json")
	return command
}

func (c *call) examples(parent string, required []string) string {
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

func (c *call) execute(command *cobra.Command, args []string) error {
	s, err := newSession(c, command, args)
	switch {
	case err != nil:
		return err
	case c.run != nil:
		return c.run(s)
	default:
		return s.request()
	}
}
