package report

import (
	"cmp"
	"slices"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
)

// Note describes one thing that a plan does or found, in plain words.
type Note struct {
	Action  string `json:"action" enum:"create,update,replace,delete,forget,import,move,invoke,output,defer,check,read,provision"`
	Address string `json:"address"`
	Message string `json:"message"`
}

// dangerous lists the actions that can do damage, the worst first.
var dangerous = []string{string(plan.Delete), string(plan.Replace), string(plan.Forget), "invoke"}

var outputVerbs = map[plan.Action]string{plan.Create: "adds", plan.Update: "changes", plan.Delete: "removes"}

// Describe returns the part of a report that says what a redacted plan does. The result has no findings and no verdict
// yet.
func Describe(p *plan.Plan, context plan.Context) Report {
	r := Report{
		Summary: p.Summary(), Fingerprint: p.Fingerprint(context),
		FailedChecks: remarkNotes("check", p.FailedChecks()),
		ReadsAtApply: remarkNotes("read", p.ReadsAtApply()),
		Provisioners: remarkNotes("provision", p.Provisioners()),
	}
	r.Dangers, r.Drift, r.Changes = groupNotes(p, r.Summary)
	return r
}

func remarkNotes(action string, remarks []plan.Remark) []Note {
	notes := make([]Note, len(remarks))
	for i, remark := range remarks {
		notes[i] = Note{action, remark.Address, remark.Sentence}
	}
	return notes
}

func groupNotes(p *plan.Plan, summary plan.Summary) (dangers, drift, others []Note) {
	dangers, drift, others = []Note{}, []Note{}, []Note{}
	for _, note := range changeNotes(p, summary) {
		if slices.Contains(dangerous, note.Action) {
			dangers = append(dangers, note)
		} else {
			others = append(others, note)
		}
	}
	slices.SortStableFunc(dangers, func(a, b Note) int {
		return cmp.Compare(slices.Index(dangerous, a.Action), slices.Index(dangerous, b.Action))
	})
	for _, change := range p.Drift() {
		drift = append(drift, Note{string(change.Action), change.Address, change.Sentence})
	}
	return dangers, drift, others
}

func changeNotes(p *plan.Plan, summary plan.Summary) []Note {
	var notes []Note
	// Plain creations get no note. If the plan has nothing else, this skips Changes, which would list every attribute
	// of every resource.
	if summary != (plan.Summary{Create: summary.Create}) {
		for _, change := range p.Changes() {
			if change.Action != plan.Create || change.ImportID != "" || change.PreviousAddress != "" {
				notes = append(notes, Note{string(change.Action), change.Address, change.Sentence})
			}
		}
	}
	for _, invocation := range p.Invocations() {
		notes = append(notes, Note{"invoke", invocation.Address, invocation.Sentence})
	}
	for _, change := range p.Deferred() {
		notes = append(notes, Note{"defer", change.Address, change.Sentence})
	}
	for _, output := range p.Outputs() {
		sentence := outputVerbs[output.Action] + " the output " + output.Name
		notes = append(notes, Note{"output", "output." + output.Name, sentence})
	}
	return notes
}
