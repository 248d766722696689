package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plangate/plangate/handler/internal/cli/client"
)

// session is one run of one command.
type session struct {
	*call
	cmd *cobra.Command
	ctx context.Context
	api client.Client
	// args holds the arguments by their names in the call's use.
	args   map[string]string
	asJSON bool
	// stdinTaken is set once something has read standard input to its end.
	stdinTaken bool
	// wasCut is set once a list has been printed without all of its items.
	wasCut bool
}

func newSession(c *call, command *cobra.Command, args []string) (s *session, err error) {
	s = &session{call: c, cmd: command, ctx: command.Context(), args: map[string]string{}}
	names, _ := c.arguments()
	for i, arg := range args {
		// In a path, these would name another route.
		if arg == "" || (arg == "." || arg == "..") && strings.Contains(c.route, "{"+names[i]+"}") {
			return nil, unusable("%s cannot be %q. If it comes from a variable, check that it is set.", names[i], arg)
		}
		if names[i] == "NUMBER" {
			arg = strings.TrimPrefix(arg, "#")
			if n, err := strconv.ParseInt(arg, 10, 32); err != nil || n < 1 {
				return nil, unusable("%q is not a NUMBER. Give one such as 41.", arg)
			}
		}
		s.args[names[i]] = arg
	}
	if strings.HasPrefix(s.text(limit.name), "-") {
		return nil, unusable("--limit: give a number from 1, or leave it out for the whole list.")
	}
	format := s.text("output")
	s.asJSON = format == "json"
	if !s.asJSON && format != "text" {
		return nil, unusable("--output: %q is not a format. Choose text or json.", format)
	}
	if !c.offline {
		s.api, err = connect()
		s.listen()
	}
	return s, err
}

// The flags of a command are those of its call, so a lookup fails only for one that it lacks, which reads as unset.

func (s *session) text(flag string) string {
	if f := s.cmd.Flags().Lookup(flag); f != nil {
		return f.Value.String()
	}
	return ""
}

func (s *session) texts(flag string) []string {
	if f := s.cmd.Flags().Lookup(flag); f != nil {
		if list, ok := f.Value.(interface{ GetSlice() []string }); ok {
			return list.GetSlice()
		}
	}
	return nil
}

func (s *session) on(flag string) bool { return s.text(flag) == "true" }

// at puts the arguments into a path.
func (s *session) at(pattern string) string {
	for name, value := range s.args {
		pattern = strings.ReplaceAll(pattern, "{"+name+"}", url.PathEscape(value))
	}
	return pattern
}

func (s *session) get(pattern string, out any) error {
	return s.api.Do(s.ctx, http.MethodGet, s.at(pattern), nil, out)
}

// request makes the call's one request, and prints the answer.
func (s *session) request() error {
	answer, err := s.send()
	if err != nil {
		return err
	}
	return s.conclude(answer)
}

func (s *session) send() (json.RawMessage, error) {
	query, err := s.query()
	if err != nil {
		return nil, err
	}
	api, body, err := s.body()
	if err != nil {
		return nil, err
	}
	return s.pages(api, s.method(), s.at(s.path()), query, body)
}

// conclude prints an answer, and then gives its exit or the next command.
func (s *session) conclude(answer json.RawMessage) error {
	if answer == nil {
		s.note("Done.")
		return nil
	}
	if err := s.print(answer); err != nil {
		return err
	}
	if s.judge != nil {
		return s.judge(answer)
	}
	s.suggest(answer)
	return nil
}

// suggest says which command comes next.
func (s *session) suggest(answer json.RawMessage) {
	if s.next == "" {
		return
	}
	next := s.at(s.next)
	for _, m := range members(answer) {
		next = strings.ReplaceAll(next, "{"+m.name+"}", cell(m.value))
	}
	s.note("Next: plangate %s", next)
}
