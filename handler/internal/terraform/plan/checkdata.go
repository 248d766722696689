package plan

import "slices"

// The data source of a check block is left out of the fingerprint. Only that block's assertions can refer to it, and
// neither a failed assertion nor a failed read stops an engine, so its result cannot alter what an apply does.

// checkDataMember is the key under which a redacted plan records [Redaction.CheckData].
const checkDataMember = "check_data_sources"

// checkDataSources returns the addresses, without instance keys, of the data sources that are known to be in check
// blocks.
func (p *Plan) checkDataSources() map[string]bool {
	blocks := map[string]bool{}
	for _, address := range asList(member(p.doc, redactionMember, checkDataMember)) {
		blocks[asString(address)] = true
	}
	for _, entry := range asList(p.doc["resource_changes"]) {
		if member(entry, "action_reason") == "read_because_check_nested" {
			blocks[withoutKeys(asString(member(entry, "address")))] = true
		}
	}
	return blocks
}

// sortedList returns the strings as a JSON list, sorted and without duplicates, so that equal plans give equal JSON.
func sortedList(texts []string) []any {
	var list []any
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		list = append(list, text)
	}
	return list
}
