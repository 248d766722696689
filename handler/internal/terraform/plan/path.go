package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// maxPath is the longest attribute path that is kept in full.
const maxPath = 512

func formatPath(steps []any) string {
	path := ""
	for _, step := range steps {
		if index, ok := step.(json.Number); ok {
			path = shortenPath(path + "[" + index.String() + "]")
		} else {
			path = joinKey(path, asString(step))
		}
	}
	return path
}

func joinKey(path, key string) string {
	switch {
	case !isName(key):
		return shortenPath(path + "[" + strconv.Quote(key) + "]")
	case path == "":
		return shortenPath(key)
	}
	return shortenPath(path + "." + key)
}

func joinIndex(path string, i int) string { return shortenPath(path + "[" + strconv.Itoa(i) + "]") }

// shortenPath replaces most of a very long path by a digest, so that different paths stay different. Otherwise a huge
// key would be copied once for every value below it.
func shortenPath(path string) string {
	if len(path) <= maxPath {
		return path
	}
	sum := sha256.Sum256([]byte(path))
	return fmt.Sprintf("…%x…%s", sum[:digestBytes], strings.ToValidUTF8(path[len(path)-maxQuoted:], ""))
}

// parents returns the prefixes of a path. For a.b[0] they are a and a.b.
func parents(path string) []string {
	var found []string
	for at := 0; at < len(path); at++ {
		switch path[at] {
		case '"':
			at = closingQuote(path, at+1)
		case '.', '[':
			found = append(found, path[:at])
		}
	}
	return found
}

// isName reports whether a key consists of ASCII letters, underscores and digits, and does not start with a digit.
func isName(key string) bool {
	for i := range len(key) {
		c := key[i]
		isLetter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_'
		isDigit := '0' <= c && c <= '9'
		if !isLetter && (i == 0 || !isDigit) {
			return false
		}
	}
	return key != ""
}

// isSchemaName reports whether key is written as providers write the names of attributes.
func isSchemaName(key string) bool { return isName(key) && key == strings.ToLower(key) }
