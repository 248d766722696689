package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// printable is [report.Printable] for text that may start a line, where GitHub Actions obeys "::".
func printable(text string) string {
	text = report.Printable(text)
	if strings.HasPrefix(strings.TrimSpace(text), "::") {
		return strings.Replace(text, "::", `\::`, 1)
	}
	return text
}

// block is printable for several lines. It indents the later ones, so that none can pass for the program's own.
func block(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = printable(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n"+indent)
}

// line prints a line of the result.
func (s *session) line(format string, args ...any) { s.styled(plain, format, args...) }

// indented prints text of any number of lines, as a part of the line before.
func (s *session) indented(text string) {
	if text != "" {
		fmt.Fprintln(s.cmd.OutOrStdout(), "  "+block(text, "  "))
	}
}

// note prints progress or advice, which is no part of the result.
func (s *session) note(format string, args ...any) {
	fmt.Fprintln(s.cmd.ErrOrStderr(), block(fmt.Sprintf(format, args...), "  "))
}

// style is a terminal's code for a colour. The words always say what the colour says.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
)

func (s *session) styled(look style, format string, args ...any) {
	text := printable(fmt.Sprintf(format, args...))
	if look != plain && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		if _, ok := terminal(s.cmd.OutOrStdout()); ok {
			text = "\x1b[" + string(look) + "m" + text + "\x1b[0m"
		}
	}
	fmt.Fprintln(s.cmd.OutOrStdout(), text)
}

func (s *session) print(answer json.RawMessage) error {
	if s.warns {
		for _, warning := range elements(lookup(answer, "warnings")) {
			s.note("Warning: %s", decode(warning))
		}
	}
	switch items := lookup(answer, "items"); {
	case s.asJSON:
		return s.printJSON(answer)
	case s.show != nil:
		return s.show(s, answer)
	case s.columns == allFields || s.columns == "":
		return s.printFields(answer)
	case items != nil:
		return s.printTable(s.columns, elements(items))
	default:
		return s.printTable(s.columns, []json.RawMessage{answer})
	}
}

// printJSON also escapes what JSON allows but a terminal or a CI system would obey.
func (s *session) printJSON(value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding the result: %w", err)
	}
	var out bytes.Buffer
	for _, r := range strings.ReplaceAll(string(data), "##", `#\u0023`) + "\n" {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err = out.WriteTo(s.cmd.OutOrStdout())
	return err
}

func (s *session) printTable(columns string, rows []json.RawMessage) error {
	if len(rows) == 0 {
		s.note("There are none.")
		return nil
	}
	var headings, paths []string
	for column := range strings.FieldsSeq(columns) {
		heading, path, _ := strings.Cut(column, "=")
		headings, paths = append(headings, strings.ToUpper(heading)), append(paths, cmp.Or(path, heading))
	}
	texts := [][]string{headings}
	for _, row := range rows {
		cells := make([]string, len(paths))
		for i, path := range paths {
			cells[i] = cell(lookup(row, path))
		}
		texts = append(texts, cells)
	}
	return s.printRows(texts)
}

func (s *session) printRows(rows [][]string) error {
	table := tabwriter.NewWriter(s.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, text := range row {
			cells[i] = printable(cmp.Or(text, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// printFields prints each value of an answer on a line of its own, in the service's order.
func (s *session) printFields(answer json.RawMessage, except ...string) error {
	table := tabwriter.NewWriter(s.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		inDefinition := strings.TrimPrefix(path, "definition.")
		switch list := elements(value); {
		case slices.Contains(except, path):
		case strings.Contains(path, "secret_inputs."), strings.HasPrefix(inDefinition, "secret_variables."):
			fmt.Fprintf(table, "%s\t(secret)\n", printable(path))
		case strings.Contains(path, "inputs."), strings.HasPrefix(inDefinition, "variables."):
			// An input's type matters, and so does each character of it.
			fmt.Fprintf(table, "%s\t%s\n", printable(path), printable(literal(decode(value))))
		case len(list) > 0 && members(list[0]) != nil:
			for i, element := range list {
				walk(fmt.Sprintf("%s[%d]", path, i), element)
			}
		case members(value) != nil && !isActor(value):
			for _, m := range members(value) {
				walk(strings.TrimPrefix(path+"."+m.name, "."), m.value)
			}
		default:
			fmt.Fprintf(table, "%s\t%s\n", printable(path), block(cmp.Or(cell(value), "-"), "\t"))
		}
	}
	walk("", answer)
	return table.Flush()
}

// part is a list within an answer. Without columns it is a list of texts.
type part struct{ title, path, columns string }

// printTables prints the parts of an answer that are not empty.
func (s *session) printTables(answer json.RawMessage, parts ...part) error {
	for _, p := range parts {
		rows := elements(lookup(answer, p.path))
		if len(rows) == 0 {
			continue
		}
		s.line("")
		s.styled(bold, "%s (%d)", p.title, len(rows))
		if p.columns == "" {
			for _, row := range rows {
				s.line("  - %s", cell(row))
			}
		} else if err := s.printTable(p.columns, rows); err != nil {
			return err
		}
	}
	return nil
}
