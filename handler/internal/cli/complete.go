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

// completionTime is as long as someone who pressed Tab will wait.
const completionTime = 3 * time.Second

// keys names the field of a list that completes an argument, where that is not the name.
var keys = map[string]string{"NUMBER": "number", "VERSION": "version", "GRANT": "id", "USER": "subject"}

// completeArgument offers what the service lists at the part of the route before the argument.
func (c *call) completeArgument(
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
	list, _, inRoute := strings.Cut(c.path(), "/{"+name+"}")
	if name == "NUMBER" && strings.HasSuffix(c.path(), "/operations") {
		list, inRoute = c.path(), true
	}
	if !inRoute {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return c.offer(command, args, list, cmp.Or(keys[name], "name"), typed)
}

// complete offers the service's names for a flag that is called after a kind of record.
func (f field) complete(command *cobra.Command) {
	singular := strings.TrimSuffix(f.name, "s")
	if !slices.Contains([]string{
		"connection", "deployment", "environment", "guardrail", "module", "runner", "state-container", "variable-set",
	}, singular) || f.kind != aText && f.kind != aList {
		return
	}
	// This fails only for a flag that is missing or has a function already.
	_ = command.RegisterFlagCompletionFunc(f.name,
		func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return (&call{use: "complete"}).offer(command, nil, "/"+singular+"s", "name", typed)
		})
}

// offer stays silent about errors, which would land in the middle of a half-typed line.
func (c *call) offer(
	command *cobra.Command, args []string, list, key, typed string,
) (offers []string, _ cobra.ShellCompDirective) {
	s, err := newSession(c, command, args)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(command.Root().Context(), completionTime)
	defer cancel()
	answer, _ := s.pages(s.api, http.MethodGet, s.at(list), url.Values{}, nil)
	for _, item := range elements(lookup(answer, "items")) {
		if name := printable(cell(lookup(item, key))); name != "" && strings.HasPrefix(name, typed) {
			offers = append(offers, name)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
