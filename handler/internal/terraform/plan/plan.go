// Package plan reads the plans of Terraform and OpenTofu, removes their secrets, says what they change, and gives
// each a fingerprint to which an approval can be bound.
//
// The usual order is [Read], [Plan.Redact], then anything else. Until it is redacted, a plan shows its secrets.
package plan

// Plan is the output of show -json. Every method but Redact is safe for concurrent use.
//
// It is held as a decoded document and not as structs, because policies read members that no struct knows, and
// because redaction must reach those too.
type Plan struct {
	// doc is never modified: equal parts of it are one value in memory, so an edit makes copies along its path.
	doc object
	// need and reserved are those of the [meter] that read the plan, if one did.
	need, reserved int64
}

// Document returns the plan as encoding/json would decode it, with json.Number for numbers. The caller must not
// modify any part of it.
func (p *Plan) Document() map[string]any { return p.doc }

// JSON returns the plan in a form that [Read] takes. Equal plans give equal bytes.
func (p *Plan) JSON() ([]byte, error) {
	// What is shared in memory is written out each time, so the text can be far larger than the plan.
	size := leastJSONSize(p.doc)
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
	s := Summary{Invoke: len(asList(p.doc["action_invocations"])), Deferred: len(asList(p.doc["deferred_changes"]))}
	counts := map[Action]*int{
		Create: &s.Create, Update: &s.Update, Replace: &s.Replace, Delete: &s.Delete, Forget: &s.Forget,
	}
	for r := range p.changed("resource_changes") {
		if count := counts[r.action]; count != nil {
			*count++
		}
		if r.imported() {
			s.Import++
		}
		if r.movedFrom() != "" {
			s.Move++
		}
	}
	return s
}

// HasChanges reports whether applying the plan would do anything, if only to an output. Drift, data reads and
// deferred changes do not count.
func (p *Plan) HasChanges() bool {
	for range p.changed("resource_changes") {
		return true
	}
	return len(asList(p.doc["action_invocations"])) > 0 || len(p.changedOutputs()) > 0
}
