package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const (
	maxSecret = 64 << 10
	// maxTyped is where a terminal cuts a line off.
	maxTyped = 4095
)

// terminal returns the descriptor of a stream that a person is at.
func terminal(stream any) (fd int, ok bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}

// open opens a file, or standard input for "-".
func (s *session) open(name string) (io.ReadCloser, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, unusable("%v", err)
		}
		return file, nil
	}
	if s.stdinTaken {
		return nil, unusable("Only one value can come from standard input. Give the others in files.")
	}
	s.stdinTaken = true
	return io.NopCloser(s.cmd.InOrStdin()), nil
}

func (s *session) read(name string, most int64) ([]byte, error) {
	file, err := s.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, most+1))
	if err != nil {
		return nil, unusable("%v", err)
	}
	if int64(len(data)) > most {
		return nil, unusable("%s is larger than %d KiB, which is the most that this takes.", name, most>>10)
	}
	return data, nil
}

// eachSecret reads the secrets that a flag names.
func (s *session) eachSecret(f field, each func(name, value string) error) error {
	take := func(name, file string) error {
		value, err := s.secret(name, file)
		if err != nil {
			return err
		}
		return each(name, value)
	}
	if f.kind == secretFiles {
		return s.eachPair(f.name, take)
	}
	for _, name := range s.texts(f.name) {
		if strings.Contains(name, "=") {
			return unusable("--secret takes only a name, because other programs and your shell's history see arguments. " +
				"Type the value when asked, pipe it in, or use --secret-file.")
		}
		if err := take(name, "-"); err != nil {
			return err
		}
	}
	return nil
}

// secret reads a value from a file or from standard input, without the line ending that editors and echo add.
func (s *session) secret(name, file string) (value string, err error) {
	if fd, ok := terminal(s.cmd.InOrStdin()); ok && file == "-" {
		value, err = s.askHidden(fd, name)
	} else if _, statErr := os.Stat(file); file != "-" && statErr != nil {
		// What stands in the file's place may be the secret itself.
		err = unusable("The file for %s cannot be found. Give its path, and not the secret.", name)
	} else {
		var text []byte
		text, err = s.readText(file, maxSecret)
		value = strings.TrimSuffix(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
	}
	if err == nil && value == "" {
		err = unusable("The value for %s is empty.", name)
	}
	return value, err
}

func (s *session) askHidden(fd int, name string) (value string, err error) {
	// In raw mode Ctrl-C ends the line and not the process, so the terminal always gets its echo back.
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", fmt.Errorf("turning off the terminal's echo: %w", err)
	}
	value, err = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{s.cmd.InOrStdin(), s.cmd.ErrOrStderr()}, "").ReadPassword(printable(name) + " (hidden): ")
	if err := term.Restore(fd, before); err != nil {
		return "", fmt.Errorf("turning on the terminal's echo: %w", err)
	}
	switch {
	case errors.Is(err, io.EOF):
		return "", exit(exitInterrupted, "Interrupted.")
	case len(value) >= maxTyped || strings.HasPrefix(value, "-----BEGIN"):
		return "", unusable("%s is too long to type. Pipe it in, or give it in a file.", name)
	default:
		return value, err
	}
}

// confirm asks a question, and fails unless the answer is yes. Without a terminal it says what to do instead.
func (s *session) confirm(question, instead string) error {
	if _, ok := terminal(s.cmd.InOrStdin()); !ok {
		return unusable("There is no terminal to ask on. %s", instead)
	}
	fmt.Fprintf(s.cmd.ErrOrStderr(), "%s [yes/no] ", printable(question))
	answer, _ := bufio.NewReader(s.cmd.InOrStdin()).ReadString('\n') // No answer is not a yes.
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "yes" && answer != "y" {
		return exit(exitFailed, "Nothing was done.")
	}
	return nil
}
