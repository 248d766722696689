package manual

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// The commands are compared with the program's help and never run, because most of them need a cloud or a git host.
func TestEveryCommandInTheManualExistsWithItsFlags(t *testing.T) {
	t.Parallel()
	program := helpPages{}
	checked := 0
	for _, page := range allPages(t) {
		code := page.codeSpans()
		for _, block := range page.codeBlocks() {
			if block.language == "sh" {
				code = append(code, block.text)
			}
		}
		for _, args := range plangateCommands(strings.Join(code, "\n")) {
			assert.NoError(t, program.check(t, args), "%s: plangate %s", page.path, strings.Join(args, " "))
			checked++
		}
	}
	require.Greater(t, checked, 100, "the manual has more commands than were found")
}

func TestAMistakeInACommandIsNoticed(t *testing.T) {
	t.Parallel()
	program := helpPages{}
	for script, want := range map[string]string{
		"plangate pln billing":                           `no subcommand "pln"`,
		"plangate module version publish note":           `no subcommand "publish"`,
		"TOKEN=x plangate plan billing \\\n  --upgrades": "no flag --upgrades",
		"tofu show -json tfplan | plangate check -x -":   "no flag -x",
	} {
		commands := plangateCommands(script)
		require.Len(t, commands, 1, script)
		assert.ErrorContains(t, program.check(t, commands[0]), want)
	}
}

var (
	// shellToken matches a comment, a line break, an operator, or a word that may have quoted parts.
	shellToken = regexp.MustCompile(`#.*|\n|[|&;<>()]+|(?:'[^'\n]*'|"[^"\n]*"|[^\s|&;<>()])+`)
	// endOfCommand matches the tokens that are not words.
	endOfCommand = regexp.MustCompile(`^[#\n|&;<>()]`)
	assignment   = regexp.MustCompile(`^\w+=`)
)

// plangateCommands returns the arguments of each plangate command in a shell script.
func plangateCommands(script string) [][]string {
	var commands [][]string
	var words []string
	for _, token := range shellToken.FindAllString(strings.ReplaceAll(script, "\\\n", " ")+"\n", -1) {
		switch {
		case endOfCommand.MatchString(token):
			if len(words) > 1 && words[0] == "plangate" {
				commands = append(commands, words[1:])
			}
			words = nil
		case len(words) > 0 || !assignment.MatchString(token):
			words = append(words, token)
		}
	}
	return commands
}

// help is what the --help of one command lists.
type help struct{ subcommands, flags []string }

// helpPages remembers the help of each command by its path, such as "module version".
type helpPages map[string]help

// check returns an error if the arguments name a subcommand or a flag that the program does not have. It takes a word
// in capitals for a placeholder.
func (h helpPages) check(t *testing.T, args []string) error {
	t.Helper()
	var path []string
	command := h.of(t, path)
	for _, word := range args {
		if len(command.subcommands) == 0 || strings.HasPrefix(word, "-") || word == strings.ToUpper(word) {
			break
		}
		if !slices.Contains(command.subcommands, word) {
			return fmt.Errorf("there is no subcommand %q", word)
		}
		path = append(path, word)
		command = h.of(t, path)
	}
	for _, word := range args[len(path):] {
		name, _, _ := strings.Cut(word, "=")
		isFlag := strings.HasPrefix(name, "-") && name != "-"
		if isFlag && !slices.Contains(command.flags, name) {
			return fmt.Errorf("there is no flag %s", name)
		}
	}
	return nil
}

var (
	subcommandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) `)
	flagLine       = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[a-z-]+)`)
)

func (h helpPages) of(t *testing.T, path []string) help {
	t.Helper()
	key := strings.Join(path, " ")
	if known, ok := h[key]; ok {
		return known
	}
	output, err := exec.CommandContext(t.Context(), testenv.Binary(t), append(slices.Clone(path), "--help")...).Output()
	require.NoError(t, err, key)
	// The description before the usage is free text, which could look like a list of commands.
	_, sections, _ := strings.Cut(string(output), "Usage:\n")
	commands, flags, _ := strings.Cut(sections, "\nFlags:\n")
	var parsed help
	for _, match := range subcommandLine.FindAllStringSubmatch(commands, -1) {
		isUsageOrExample := match[1] == "plangate" || !strings.Contains(commands, " [command]")
		if !isUsageOrExample {
			parsed.subcommands = append(parsed.subcommands, match[1])
		}
	}
	for _, match := range flagLine.FindAllStringSubmatch(flags, -1) {
		parsed.flags = append(parsed.flags, match[1:]...)
	}
	h[key] = parsed
	return parsed
}
