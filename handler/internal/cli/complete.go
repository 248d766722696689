package cli

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// completionTimeout is about as long as someone who pressed Tab will wait.
const completionTimeout = 3 * time.Second

// completionFields names the field of a list item that completes an argument. For any other argument it is the field
// "name".
var completionFields = map[string]string{"NUMBER": "number", "VERSION": "version", "GRANT": "id", "USER": "subject"}

// completeArgument completes the next argument. For MODULE in /modules/{MODULE}, it offers the items of /modules.
func (c *commandSpec) completeArgument(
	command *cobra.Command, args []string, typed string,
) ([]string, cobra.ShellCompDirective) {
	names, _ := c.arguments()
	if len(args) >= len(names) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	name := names[len(args)]
	if name == "DIR" || name == "FILE" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if name == "ROLE" {
		return roleNames(), cobra.ShellCompDirectiveNoFileComp
	}
	list, _, inRoute := strings.Cut(c.path(), "/{"+name+"}")
	if name == "NUMBER" && strings.HasSuffix(c.path(), "/operations") {
		list, inRoute = c.path(), true
	}
	if !inRoute {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.completeFromList(command, args, list, cmp.Or(completionFields[name], "name"), typed)
}

// recordFlags are the flags, in the singular, whose values are the names of the records at "/" + flag + "s".
var recordFlags = []string{
	"connection", "deployment", "environment", "guardrail", "module", "runner", "state-container", "variable-set",
}

// completion returns the function that completes a flag's value, or nil if the shell should complete file names.
func (f flagSpec) completion() cobra.CompletionFunc {
	if f.choices != nil {
		return cobra.FixedCompletions(f.choices, cobra.ShellCompDirectiveNoFileComp)
	}
	singular := strings.TrimSuffix(f.name, "s")
	takesNames := f.kind == textFlag || f.kind == listFlag
	if !takesNames || !slices.Contains(recordFlags, singular) {
		return nil
	}
	return func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return (&commandSpec{use: "complete"}).completeFromList(command, nil, "/"+singular+"s", "name", typed)
	}
}

// completeFromList returns one field of a list's items as completions. It prints no errors, which would appear in the
// middle of a half-typed line.
func (c *commandSpec) completeFromList(
	command *cobra.Command, args []string, list, key, typed string,
) (completions []string, _ cobra.ShellCompDirective) {
	inv, err := newInvocation(c, command, args)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var cancel context.CancelFunc
	inv.ctx, cancel = context.WithTimeout(command.Root().Context(), completionTimeout)
	defer cancel()
	answer, _ := inv.allPages(inv.api, http.MethodGet, inv.expand(list), url.Values{}, nil)
	for _, item := range elements(lookup(answer, "items")) {
		if name := printable(cell(lookup(item, key))); name != "" && strings.HasPrefix(name, typed) {
			completions = append(completions, name)
		}
	}
	return completions, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
