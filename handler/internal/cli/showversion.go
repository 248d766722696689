package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// The widths to which the columns of an input's line are cut.
const (
	typeWidth        = 24
	defaultWidth     = 20
	descriptionWidth = 60
)

func showVersion(s *session) error {
	oneInput := s.cmd.Flags().Changed("input")
	if s.asJSON && !oneInput {
		return s.request()
	}
	v, err := s.sendForVersion()
	if err != nil {
		return err
	}
	if oneInput {
		return s.showInput(v, s.text("input"))
	}
	if err := s.printVersion(v); err != nil {
		return err
	}
	s.suggestForVersion(v, latestResolution(v))
	return nil
}

// printVersion prints what an approver and a user of a module version need. The rest is in the JSON.
func (s *session) printVersion(v module.Version) error {
	s.printVersionStatus(v)
	s.printVersionResolution("Resolution", v.Resolution)
	if v.Proposal != nil {
		s.printProposal(*v.Proposal)
	}
	// What can break a user comes first, so that a cut does not hide it.
	changes := slices.Clone(v.Review.Changes)
	slices.SortStableFunc(changes, func(a, b module.Change) int { return trueFirst(a.Breaking, b.Breaking) })
	shortSection(s, bold, "Changes since "+v.Review.Since, changes, versionChange)
	shortSection(s, yellow, "Runs code", v.Review.RunsCode, func(c module.Code) string {
		return fmt.Sprintf("%s: %s (%s)", strings.ReplaceAll(c.Kind, "_", " "), c.Name, c.At)
	})
	shortSection(s, yellow, "Reads outside its directory", v.Review.ReadsOutside, itself)
	shortSection(s, yellow, "Warnings", v.Review.Warnings, itself)
	if err := s.printInputs(v.Variables); err != nil {
		return err
	}
	shortSection(s, bold, "Outputs", v.Outputs, func(o tfconfig.Output) string {
		if o.Sensitive {
			return o.Name + " (secret)"
		}
		return o.Name
	})
	if s.wasCut {
		s.note("For whole lists: plangate module version show %s --all", versionArguments(v))
	}
	if len(v.Variables) > 0 {
		s.note("For all about an input: plangate module version show %s --input NAME", versionArguments(v))
	}
	return nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func (s *session) printVersionStatus(v module.Version) {
	s.styled(bold, "%s: %s. From %s, commit %s.", versionArguments(v), v.Status, v.Ref, v.Commit)
	if d := cmp.Or(v.Revocation, v.Deprecation, v.Approval); d != nil && d.Reason != "" {
		s.indented(d.By.Name + ": " + d.Reason)
	}
	s.line("")
	// One blocker repeats why the resolution failed, which is printed with the resolution.
	cause := v.Resolution.Message
	s.printBlockers(slices.DeleteFunc(slices.Clone(v.Blockers), func(b module.Blocker) bool {
		return cause != "" && strings.HasSuffix(b.Message, cause)
	}))
}

func (s *session) printBlockers(blockers []module.Blocker) {
	shortSection(s, red, "Keeps it from approval", blockers, module.Blocker.String)
}

func (s *session) printVersionResolution(title string, r module.Resolution) {
	if r.Number == 0 && r.Message == "" && r.IsZero() {
		return
	}
	if r.Number != 0 {
		title += fmt.Sprintf(" %d", r.Number)
	}
	text := fmt.Sprintf("%s: %s", title, r.Status)
	if r.Runner != "" {
		text += fmt.Sprintf(" (%s %s on the runner %q)", r.Engine.Name, r.Engine.Version, r.Runner)
	}
	s.styled(bold, "%s.", text)
	s.indented(r.Message)
	s.line("")
	// Until then, its content is only what it starts from.
	if r.Status == module.Resolved || r.Status == module.ResolutionApproved {
		s.printResolution(r.Resolution)
	}
}

func (s *session) printProposal(r module.Resolution) {
	s.printVersionResolution("Proposed resolution", r)
	if r.Status == module.Resolved {
		s.printMoves(r.Changes, true)
	}
	s.printRemoteCode(r.Resolution)
	s.printBlockers(r.Blockers)
}

func versionChange(c module.Change) string {
	text := fmt.Sprintf("%s %s %s", c.Action, strings.ReplaceAll(c.Kind, "_", " "), c.Name)
	if c.Detail != "" {
		text += ": " + c.Detail
	}
	if c.Breaking {
		text += " (breaking)"
	}
	return text
}

// printInputs gives each input one line. It cuts only those that can be left out.
func (s *session) printInputs(variables []inputs.Variable) error {
	if len(variables) == 0 {
		return nil
	}
	variables = slices.Clone(variables)
	slices.SortStableFunc(variables, func(a, b inputs.Variable) int { return trueFirst(a.Required, b.Required) })
	shown := s.shownOf(len(variables))
	for shown < len(variables) && variables[shown].Required {
		shown++
	}
	rows := [][]string{{"  NAME", "TYPE", "DEFAULT", "DESCRIPTION"}}
	for _, v := range variables[:shown] {
		rows = append(rows, []string{
			"  " + v.Name, shorten(v.Type, typeWidth), shorten(defaultOf(v), defaultWidth),
			shorten(v.Description, descriptionWidth),
		})
	}
	s.styled(bold, "Inputs (%d)", len(variables))
	err := s.printRows(rows)
	s.endList(len(variables) - shown)
	return err
}

func defaultOf(v inputs.Variable) string {
	secret := v.Sensitive || v.Ephemeral
	switch {
	case v.Required && secret:
		return "(required, secret)"
	case v.Required:
		return "(required)"
	case secret:
		return "(secret)"
	case v.Default == nil:
		return "(not worked out)"
	default:
		return literal(decode(v.Default))
	}
}

func (s *session) showInput(v module.Version, name string) error {
	input, declared := v.Variable(name)
	if !declared {
		return unusable("%s has no input %q. See: plangate module version show %[1]s --all", versionArguments(v), name)
	}
	if s.asJSON {
		return s.printJSON(input)
	}
	var value bytes.Buffer
	if input.Default == nil {
		value.WriteString(defaultOf(input))
	} else if err := json.Indent(&value, []byte(literal(decode(input.Default))), "", "  "); err != nil {
		return fmt.Errorf("laying out the default: %w", err)
	}
	paragraph := func(title, text string) {
		if text != "" {
			s.line("")
			s.styled(bold, "%s", title)
			s.indented(text)
		}
	}
	s.styled(bold, "The input %s of %s", name, versionArguments(v))
	paragraph("Type", input.Type)
	if !input.Nullable {
		s.indented("(never null)")
	}
	paragraph("Default", value.String())
	paragraph("Description", input.Description)
	for _, rule := range input.Validations {
		paragraph("Validation", "condition = "+rule.Condition+"\nerror_message = "+rule.ErrorMessage)
	}
	return nil
}
