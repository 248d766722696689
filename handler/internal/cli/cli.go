// Package cli is the command line's client of the API.
//
// Every command is a [call] in one of the tables. Most are nothing more: a route, and flags that name its fields.
package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// The groups of the root command's help.
const (
	groupChange   = "change"
	groupProvide  = "provide"
	groupSettings = "settings"
	groupAccess   = "access"
)

const exitCodes = `Exit codes of the commands that call the service:
  0    done
  1    refused, blocked by a guardrail, or failed
  2    the command line, a file or a value is unusable
  3    a person has to look: a gate holds the apply, its plan changed, or there is drift or a violation
  4    not signed in, or not allowed
  5    the outcome is unknown: no answer from the service, or the runner was lost
  130  interrupted; an operation that was started goes on`

// noun is a command with its subcommands.
type noun struct {
	// name has a word for each level, such as "module version". Without one, the calls are the root's own.
	name, short string
	// columns are those of every call that has none of its own.
	columns string
	calls   []call
	// others are subcommands that do not call the service.
	others []*cobra.Command
}

// Add hangs the client's commands under a root command. Their errors have a method ExitCode() int.
func Add(root *cobra.Command) {
	root.Long = root.Short + ".\n\nSign in with \"plangate login URL\", or set PLANGATE_URL and PLANGATE_TOKEN.\n\n" +
		exitCodes
	for _, group := range []struct {
		id, title string
		nouns     []noun
	}{
		{groupChange, "Make a change:", []noun{{calls: slices.Concat(runCalls(), voteCalls())}}},
		{groupProvide, "Provisioning:", slices.Concat(deploymentNouns(), libraryNouns(), evidenceNouns())},
		{groupSettings, "Settings:", settingNouns()},
		{groupAccess, "Access:", accessNouns()},
	} {
		root.AddGroup(&cobra.Group{ID: group.id, Title: group.title})
		for _, n := range group.nouns {
			n.addTo(root, group.id)
		}
	}
}

// The tables are in the order in which people need the commands, which says more than the alphabet does.
func init() { cobra.EnableCommandSorting = false }

// addTo joins a command of the same name, if there is one. Only the root's own commands are grouped.
func (n noun) addTo(parent *cobra.Command, group string) {
	for word := range strings.FieldsSeq(n.name) {
		i := slices.IndexFunc(parent.Commands(), func(c *cobra.Command) bool { return c.Name() == word })
		if i < 0 {
			i = len(parent.Commands())
			parent.AddCommand(&cobra.Command{
				Use: word, Args: noSubcommand, RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
			})
		}
		parent = parent.Commands()[i]
		parent.GroupID, group = group, ""
	}
	if n.name != "" {
		parent.Short = n.short
	}
	for _, c := range n.calls {
		c.columns = cmp.Or(c.columns, n.columns)
		command := c.command(parent.CommandPath())
		command.GroupID = group
		parent.AddCommand(command)
	}
	parent.AddCommand(n.others...)
}

// noSubcommand makes a misspelt subcommand an error. Left alone, cobra would print the help and succeed.
func noSubcommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range command.Commands() {
		names = append(names, sub.Name())
	}
	return unusable("%q is not one of its commands. Choose from: %s.", args[0], strings.Join(names, ", "))
}
