package plan

import "strings"

// MatchAddress reports whether an address matches a pattern. A * matches any characters, including dots. Every other
// character matches only itself, so brackets need no escaping: `module.app["eu"].*` and `azurerm_subnet.this[*]` both
// work.
func MatchAddress(pattern, address string) bool {
	first, pattern, wild := strings.Cut(pattern, "*")
	rest, ok := strings.CutPrefix(address, first)
	if !wild {
		return ok && rest == ""
	}
	for ok {
		var part string
		part, pattern, wild = strings.Cut(pattern, "*")
		if !wild {
			return strings.HasSuffix(rest, part)
		}
		_, rest, ok = strings.Cut(rest, part)
	}
	return false
}

func outputAddress(name string) string { return "output." + name }

// editKeys rewrites the text between the quotes of each instance key in an address. An instance key is the only part of
// an address that can hold a value, and therefore a secret. The rest is names from the code.
func editKeys(address string, change func(escaped string) string) string {
	var edited strings.Builder
	copied := 0
	for at := 0; at < len(address); at++ {
		if address[at] != '"' {
			continue
		}
		start := at + 1
		at = closingQuote(address, start)
		if key := change(address[start:at]); key != address[start:at] {
			edited.WriteString(address[copied:start])
			edited.WriteString(key)
			copied = at
		}
	}
	if copied == 0 {
		return address
	}
	return edited.String() + address[copied:]
}

// closingQuote returns the offset of the first unescaped quote from the given offset on, or the length of the address.
func closingQuote(address string, at int) int {
	for ; at < len(address) && address[at] != '"'; at++ {
		if address[at] == '\\' {
			at++
		}
	}
	return min(at, len(address))
}

// withoutKeys returns the address of the block that declares an instance.
func withoutKeys(address string) string {
	rest := editKeys(address, func(string) string { return "" })
	var block strings.Builder
	for rest != "" {
		name, key, _ := strings.Cut(rest, "[")
		block.WriteString(name)
		_, rest, _ = strings.Cut(key, "]")
	}
	return block.String()
}
