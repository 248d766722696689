package plan

// Landed is an object as the state holds it after an apply.
type Landed struct {
	// Values is decoded JSON, with [encoding/json.Number] for numbers.
	Values map[string]any
	// Marks has the shape of the values, and is true wherever they are sensitive.
	Marks any
}

// Applied returns the real plan as it would have been with nothing unknown: each of the objects, by address, takes
// the place of what was planned for it.
func (p *Plan) Applied(objects map[string]Landed) *Plan {
	return p.withChanges(func(entry int, change any) any {
		landed, found := objects[p.Address(entry)]
		if !found || member(change, "after") == nil {
			return change
		}
		marks := addMarks(addMarks(nil, pruneMarks(member(change, "after_sensitive"))), pruneMarks(landed.Marks))
		if marks == nil {
			marks = object{}
		}
		d := draft{value: change}
		for key, value := range (object{"after": landed.Values, "after_unknown": object{}, "after_sensitive": marks}) {
			d.set(key, nil, value)
		}
		return d.value
	})
}
