package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
)

const (
	separator = "|"
	// maxPart keeps a key of several parts within MaxKeyLength, and a part within a file name's length.
	maxPart = 120
)

// Key joins parts into a partition or row key. Any text is safe in a part: different parts give different keys.
func Key(parts ...string) string { return join(parts, separator) }

// Prefix returns the text that starts every key that [Key] makes from these parts followed by more parts.
func Prefix(parts ...string) string { return Key(parts...) + separator }

// BlobName joins parts into the name of a blob. Any text is safe in a part.
func BlobName(parts ...string) string { return join(parts, "/") }

// Ascending formats a non-negative number so that keys sort from the lowest number to the highest.
func Ascending(n int64) string { return fmt.Sprintf("%019d", n) }

// Descending formats a non-negative number so that keys sort from the highest number to the lowest.
func Descending(n int64) string { return Ascending(math.MaxInt64 - n) }

// NewID returns 128 random bits as lower-case text, fit for keys, URLs and file names.
func NewID() string { return strings.ToLower(rand.Text()) }

func join(parts []string, with string) string {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = escape(part)
	}
	return strings.Join(escaped, with)
}

// escape leaves only characters that are safe in Table keys, OData filters, URLs and file names. Capitals are escaped
// because some file systems ignore case, and a dot at either end because Blob storage and file systems treat it
// specially.
func escape(part string) string {
	if part == "" {
		return "~"
	}
	var b strings.Builder
	for i := range len(part) {
		switch c := part[i]; {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '_', c == '.' && 0 < i && i < len(part)-1:
			b.WriteByte(c)
		default:
			fmt.Fprintf(&b, "~%02x", c)
		}
	}
	if b.Len() > maxPart {
		sum := sha256.Sum256([]byte(part))
		return "~~" + hex.EncodeToString(sum[:])
	}
	return b.String()
}
