package rootmodule

import (
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const maxImportID = 2048

// CheckAdoption returns the faults that [Render] would find in imports and moves.
func CheckAdoption(imports []Import, moves []Move) problem.Fields {
	r := &renderer{spec: Spec{Imports: imports, Moves: moves}, values: map[string]any{}, variableNames: names{}}
	r.imports()
	r.moves()
	return r.faults
}

func (r *renderer) imports() {
	targets := names{}
	for i, adopted := range r.spec.Imports {
		field := fmt.Sprintf("imports[%d]", i)
		to, err := parseResourceAddress(adopted.To)
		if r.check(field+".to", err) && !targets.take(to.String()) {
			r.faults.Add(field+".to", "%s is imported twice; keep one of them", to)
		}
		if strings.TrimSpace(adopted.ID) == "" || len(adopted.ID) > maxImportID {
			r.faults.Add(field+".id", "give the object's id in the cloud, in at most %d bytes", maxImportID)
		}
		writeBlock(&r.main, "import", "to = "+to.String(), "id = "+r.variable("import_id", adopted.ID))
	}
}

func (r *renderer) moves() {
	origins, targets := names{}, names{}
	for i, move := range r.spec.Moves {
		field := fmt.Sprintf("moves[%d]", i)
		from, errFrom := parseStateAddress(move.From)
		to, errTo := parseAddress(move.To)
		r.check(field+".from", errFrom)
		r.check(field+".to", errTo)
		switch {
		case errFrom != nil || errTo != nil:
		case from.isResource != to.isResource:
			r.faults.Add(field, "move a resource to a resource, or a module to a module")
		case from.String() == to.String():
			r.faults.Add(field, "this moves %s to where it is; leave it out", to)
		case !origins.take(from.String()):
			r.faults.Add(field+".from", "%s is moved twice; keep one of them", from)
		case !targets.take(to.String()):
			r.faults.Add(field+".to", "two objects are moved to %s; keep one of them", to)
		}
		writeBlock(&r.main, "moved", "from = "+from.String(), "to = "+to.String())
	}
}
