package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// section is one list of a report for people. Text and Markdown show the same sections.
type section struct {
	title string
	lines []string
}

// sections returns the sections that are not empty, starting with the dangerous changes.
func (r Report) sections() []section {
	var waived []string
	for _, f := range r.Findings {
		if w := f.Waiver; w != nil {
			waived = append(waived, fmt.Sprintf("%s Waived until %s: %s",
				findingLine(f), w.ExpiresAt.UTC().Format(time.RFC3339), w.Reason))
		}
	}
	return slices.DeleteFunc([]section{
		{"What can hurt", noteLines(r.Dangers)},
		{"Blocking", findingLines(r.Unwaived(rules.Block))},
		{"To review", findingLines(r.Unwaived(rules.Review))},
		{"Waived", waived},
		{"Failed checks", noteLines(r.FailedChecks)},
		{"Provisioners", noteLines(r.Provisioners)},
		{"Read only during the apply", noteLines(r.ReadsAtApply)},
		{"Changed outside Terraform", noteLines(r.Drift)},
		{"Advice", findingLines(r.Unwaived(rules.Advise))},
		{"Other changes", noteLines(r.Changes)},
	}, func(s section) bool { return len(s.lines) == 0 })
}

func noteLines(notes []Note) []string {
	lines := make([]string, len(notes))
	for i, note := range notes {
		lines[i] = note.Message
	}
	return lines
}

func findingLines(findings []rules.Finding) []string {
	lines := make([]string, len(findings))
	for i, finding := range findings {
		lines[i] = findingLine(finding)
	}
	return lines
}

func findingLine(f rules.Finding) string { return f.Guardrail + ": " + withAddress(f) }

// withAddress returns a finding's message with its address in front, unless the message already includes the address.
func withAddress(f rules.Finding) string {
	if strings.Contains(f.Message, f.Address) {
		return f.Message
	}
	return f.Address + ": " + f.Message
}

// Headline returns the verdict in words, such as "Blocked by 2 findings".
func (r Report) Headline() string {
	switch r.Verdict {
	case Accepted:
		return "Accepted"
	case Review:
		return "Needs review of " + countFindings(len(r.Unwaived(rules.Review)))
	default:
		return "Blocked by " + countFindings(len(r.Unwaived(rules.Block)))
	}
}

func countFindings(findings int) string {
	if findings == 1 {
		return "1 finding"
	}
	return fmt.Sprintf("%d findings", findings)
}

// Counts returns the summary in words, such as "1 to delete, 3 to create".
func (r Report) Counts() string {
	s := r.Summary
	var parts []string
	for _, part := range []struct {
		count int
		words string
	}{
		{s.Delete, "to delete"}, {s.Replace, "to replace"}, {s.Forget, "to forget"}, {s.Invoke, "to invoke"},
		{s.Update, "to update"}, {s.Create, "to create"}, {s.Import, "to import"}, {s.Move, "to move"},
		{s.Deferred, "deferred"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.count, part.words))
		}
	}
	if len(parts) == 0 {
		return "no resource changes"
	}
	return strings.Join(parts, ", ")
}
