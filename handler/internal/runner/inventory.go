package runner

import (
	"cmp"
	"maps"
	"slices"

	"github.com/plangate/plangate/handler/internal/runner/engine"
	"github.com/plangate/plangate/handler/internal/terraform/cloudid"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// inventory lists the managed objects of a state. The log must know the state's secrets already.
func (r *run) inventory(state *engine.State) *protocol.Inventory {
	inventory := &protocol.Inventory{Objects: []protocol.Object{}}
	for _, address := range slices.Sorted(maps.Keys(state.Objects)) {
		object := state.Objects[address]
		if object.IsData {
			continue
		}
		unmarked := map[string]any{}
		marks, _ := object.Marks.(map[string]any)
		for _, name := range []string{"id", "arn", "name", "location", "region"} {
			if object.Marks != true && marks[name] != true {
				unmarked[name] = object.Values[name]
			}
		}
		text := func(name string) string {
			value, _ := unmarked[name].(string)
			return value
		}
		inventory.Objects = append(inventory.Objects, protocol.Object{
			Address: address, Type: object.Type, ID: cloudid.Of(unmarked), Name: text("name"),
			Location: cmp.Or(text("location"), text("region")),
		}.Scrubbed(r.log.scrub))
	}
	return inventory
}
