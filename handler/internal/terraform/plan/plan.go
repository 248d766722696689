// Package plan reads the plans of Terraform and OpenTofu, removes their secrets, says what they change, and gives
// each a fingerprint to which an approval can be bound.
//
// The usual order is [Read], [Plan.Redact], then anything else. Until it is redacted, a plan shows its secrets.
package plan

// Plan is the output of show -json. Its methods are safe for concurrent use, except those that modify it:
// [Plan.Redact], [Plan.ClassifyOutputs] and [Plan.WithholdOutputs].
//
// A plan is held as a decoded JSON document and not as structs. Policies may read any key, including keys that Plangate
// does not know, and redaction must reach those too.
type Plan struct {
	// doc is never modified in place, because equal parts of it are one shared value in memory. An edit copies the
	// objects and lists on the way to the value that it changes.
	doc object
	// need and reserved are the totals of the [meter] that read the plan. They are zero if there was no meter.
	need, reserved int64
}

// Document returns the plan as encoding/json would decode it, with json.Number for numbers. The caller must not
// modify any part of it.
func (p *Plan) Document() map[string]any { return p.doc }

// JSON returns the plan in a form that [Read] takes. Equal plans give equal bytes.
func (p *Plan) JSON() ([]byte, error) {
	// A shared value is written out each time that it occurs, so the text can be far larger than the plan in memory.
	size := minJSONSize(p.doc)
	if size > MaxSize {
		return nil, tooLarge()
	}
	data := appendJSON(make([]byte, 0, size+size/16), p.doc)
	if len(data) > MaxSize {
		return nil, tooLarge()
	}
	return data, nil
}

// Summary counts the changes of a plan. A replacement counts once, under Replace. An import or a move that comes with
// another action counts under both.
type Summary struct {
	Create   int `json:"create"`
	Update   int `json:"update"`
	Replace  int `json:"replace"`
	Delete   int `json:"delete"`
	Import   int `json:"import"`
	Move     int `json:"move"`
	Forget   int `json:"forget" doc:"Objects that leave the state but are not deleted."`
	Invoke   int `json:"invoke,omitempty" doc:"Provider actions that the apply runs."`
	Deferred int `json:"deferred,omitempty" doc:"Changes that are left to a later plan."`
}

// Summary counts the plan's changes.
func (p *Plan) Summary() Summary {
	summary := Summary{Invoke: len(asList(p.doc["action_invocations"])), Deferred: len(asList(p.doc["deferred_changes"]))}
	counts := map[Action]*int{
		Create: &summary.Create, Update: &summary.Update, Replace: &summary.Replace,
		Delete: &summary.Delete, Forget: &summary.Forget,
	}
	for r := range p.changed("resource_changes") {
		if count := counts[r.action]; count != nil {
			*count++
		}
		if r.imported() {
			summary.Import++
		}
		if r.movedFrom() != "" {
			summary.Move++
		}
	}
	return summary
}

// HasChanges reports whether applying the plan would change anything, even if only an output. Drift, data reads and
// deferred changes do not count.
func (p *Plan) HasChanges() bool {
	for range p.changed("resource_changes") {
		return true
	}
	return len(asList(p.doc["action_invocations"])) > 0 || len(p.changedOutputs()) > 0
}
