package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// maxPath is the length from which a path is folded.
const maxPath = 512

func formatPath(steps []any) string {
	path := ""
	for _, step := range steps {
		if index, ok := step.(json.Number); ok {
			path = fold(path + "[" + index.String() + "]")
		} else {
			path = joinKey(path, asString(step))
		}
	}
	return path
}

func joinKey(path, key string) string {
	switch {
	case !isName(key):
		return fold(path + "[" + strconv.Quote(key) + "]")
	case path == "":
		return fold(key)
	}
	return fold(path + "." + key)
}

func joinIndex(path string, i int) string { return fold(path + "[" + strconv.Itoa(i) + "]") }

// fold shortens a long path and keeps it distinct. Otherwise a huge key would be copied once for every value below it.
func fold(path string) string {
	if len(path) <= maxPath {
		return path
	}
	sum := sha256.Sum256([]byte(path))
	return fmt.Sprintf("…%x…%s", sum[:digestBytes], strings.ToValidUTF8(path[len(path)-maxQuoted:], ""))
}

// parents returns the paths that lead to path.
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

// isName reports whether key is a letter or underscore followed by those and digits.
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
