package azure

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/plangate/plangate/handler/internal/storage/store"
)

// chunkSize is the maximum size of one binary property in Table storage.
const chunkSize = 64 << 10

// entity is a row as Table storage keeps it. Its data is in the binary properties Data0, Data1 and so on.
type entity struct {
	store.Row
	// commit identifies the commit that wrote the row.
	commit string
	// basis is the condition under which that commit wrote the row. See [basis].
	basis string
}

// basis returns what a write requires of its row: "absent", "any" or an ETag.
func basis(w store.Write) string {
	if w.Action == store.Insert {
		return "absent"
	}
	if w.Action == store.Upsert {
		return "any"
	}
	return w.ETag
}

func chunkName(i int) string { return fmt.Sprintf("Data%d", i) }

func encodeEntity(partition, commit string, w store.Write) ([]byte, error) {
	properties := map[string]any{"PartitionKey": partition, "RowKey": w.Key, "CommitID": commit, "Basis": basis(w)}
	for i, chunk := range slices.Collect(slices.Chunk(w.Data, chunkSize)) {
		properties[chunkName(i)] = chunk
		properties[chunkName(i)+"@odata.type"] = "Edm.Binary"
	}
	return json.Marshal(properties)
}

func decodeEntity(text []byte) (entity, error) {
	var properties map[string]json.RawMessage
	err := json.Unmarshal(text, &properties)
	read := func(name string, into any) bool {
		if err == nil && properties[name] != nil {
			err = json.Unmarshal(properties[name], into)
			return err == nil
		}
		return false
	}
	var e entity
	read("RowKey", &e.Key)
	read("odata.etag", &e.ETag)
	read("CommitID", &e.commit)
	read("Basis", &e.basis)
	var chunk []byte
	for i := 0; read(chunkName(i), &chunk); i++ {
		e.Data = append(e.Data, chunk...)
	}
	if err != nil {
		return entity{}, fmt.Errorf("decoding the entity %q: %w", e.Key, err)
	}
	return e, nil
}
