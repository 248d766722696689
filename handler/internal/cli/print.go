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

// printable escapes control characters, as [report.Printable] does. It also escapes "::" at the start of a line, which
// GitHub Actions would take for a workflow command.
func printable(text string) string {
	text = report.Printable(text)
	if strings.HasPrefix(strings.TrimSpace(text), "::") {
		return strings.Replace(text, "::", `\::`, 1)
	}
	return text
}

// printableLines is [printable] for several lines. It indents all but the first line, so that text from a user cannot
// pass for a line of this program's.
func printableLines(text, indent string) string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = printable(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return strings.Join(lines, "\n"+indent)
}

// line prints a line of the result.
func (inv *invocation) line(format string, args ...any) { inv.styled(plain, format, args...) }

// indented prints text of any number of lines, indented under the previous line.
func (inv *invocation) indented(text string) {
	if text != "" {
		fmt.Fprintln(inv.cmd.OutOrStdout(), "  "+printableLines(text, "  "))
	}
}

// note prints progress or advice to standard error, so that it is not part of the result.
func (inv *invocation) note(format string, args ...any) {
	fmt.Fprintln(inv.cmd.ErrOrStderr(), printableLines(fmt.Sprintf(format, args...), "  "))
}

// style is a terminal's code for a colour. Colour never carries a meaning that the text lacks.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
)

func (inv *invocation) styled(colour style, format string, args ...any) {
	text := printable(fmt.Sprintf(format, args...))
	if colour != plain && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
		if _, ok := terminal(inv.cmd.OutOrStdout()); ok {
			text = "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
		}
	}
	fmt.Fprintln(inv.cmd.OutOrStdout(), text)
}

func (inv *invocation) print(answer json.RawMessage) error {
	if inv.hasWarnings {
		for _, warning := range elements(lookup(answer, "warnings")) {
			inv.note("Warning: %s", decode(warning))
		}
	}
	switch items := lookup(answer, "items"); {
	case inv.asJSON:
		return inv.printJSON(answer)
	case inv.show != nil:
		return inv.show(inv, answer)
	case inv.columns == allFields || inv.columns == "":
		return inv.printFields(answer)
	case items != nil:
		return inv.printTable(inv.columns, elements(items))
	default:
		return inv.printTable(inv.columns, []json.RawMessage{answer})
	}
}

// printJSON prints a value as indented JSON. It escapes characters that JSON allows but that a terminal or a CI system
// would take for commands.
func (inv *invocation) printJSON(value any) error {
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
	_, err = out.WriteTo(inv.cmd.OutOrStdout())
	return err
}

func (inv *invocation) printTable(columns string, rows []json.RawMessage) error {
	if len(rows) == 0 {
		inv.note("There are none.")
		return nil
	}
	var headings, paths []string
	for column := range strings.FieldsSeq(columns) {
		heading, path, _ := strings.Cut(column, "=")
		headings = append(headings, strings.ToUpper(heading))
		paths = append(paths, cmp.Or(path, heading))
	}
	texts := [][]string{headings}
	for _, row := range rows {
		cells := make([]string, len(paths))
		for i, path := range paths {
			cells[i] = cell(lookup(row, path))
		}
		texts = append(texts, cells)
	}
	return inv.printRows(texts)
}

// showItems returns a command's show function, for an answer that is a list of T.
func showItems[T any](show func(*invocation, []T) error) func(*invocation, []byte) error {
	return func(inv *invocation, answer []byte) error {
		var page struct{ Items []T }
		if err := json.Unmarshal(answer, &page); err != nil {
			return fmt.Errorf("reading the list: %w", err)
		}
		if len(page.Items) == 0 {
			inv.note("There are none.")
			return nil
		}
		return show(inv, page.Items)
	}
}

func (inv *invocation) printRows(rows [][]string) error {
	table := tabwriter.NewWriter(inv.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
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
func (inv *invocation) printFields(answer json.RawMessage, except ...string) error {
	table := tabwriter.NewWriter(inv.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		inDefinition := strings.TrimPrefix(path, "definition.")
		switch list := elements(value); {
		case slices.Contains(except, path):
		case strings.Contains(path, "secret_inputs."), strings.HasPrefix(inDefinition, "secret_variables."):
			fmt.Fprintf(table, "%s\t(secret)\n", printable(path))
		case strings.Contains(path, "inputs."), strings.HasPrefix(inDefinition, "variables."):
			// A value is printed as JSON, so that its type and its exact characters show.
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
			fmt.Fprintf(table, "%s\t%s\n", printable(path), printableLines(cmp.Or(cell(value), "-"), "\t"))
		}
	}
	walk("", answer)
	return table.Flush()
}

// part describes a list within an answer, and how to print it. Without columns, each item is printed as one text.
type part struct{ title, path, columns string }

// printTables prints the parts of an answer that are not empty.
func (inv *invocation) printTables(answer json.RawMessage, parts ...part) error {
	for _, list := range parts {
		rows := elements(lookup(answer, list.path))
		if len(rows) == 0 {
			continue
		}
		inv.line("")
		inv.styled(bold, "%s (%d)", list.title, len(rows))
		if list.columns == "" {
			for _, row := range rows {
				inv.line("  - %s", cell(row))
			}
		} else if err := inv.printTable(list.columns, rows); err != nil {
			return err
		}
	}
	return nil
}
