package plan

import (
	"crypto/md5"  //nolint:gosec // Providers make such digests of secrets, which must be found.
	"crypto/sha1" //nolint:gosec // See above.
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strings"
)

const (
	// A digest is looked up by its prefix of 48 bits, which is 12 digits in hex or 8 in base64.
	prefixBits         = 48
	prefixHexDigits    = prefixBits / 4
	prefixBase64Digits = prefixBits / 6
	// minDigestText is the length of an MD5 in base64 without padding.
	minDigestText = 22
	noDigit       = 0xff
)

var (
	hexValues    = digitValues("0123456789abcdef", "0123456789ABCDEF")
	base64Values = digitValues("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_")
)

func digitValues(alphabets ...string) (values [256]byte) {
	for i := range values {
		values[i] = noDigit
	}
	for _, alphabet := range alphabets {
		for value := range len(alphabet) {
			values[alphabet[value]] = byte(value)
		}
	}
	return values
}

// digestFinder finds the MD5, SHA-1, SHA-256 and SHA-512 digests of secrets in a text. They may be written in hex of
// either case, or in either alphabet of base64.
//
// Giving all those spellings to a [matcher] would take a thousand bytes for each secret. Instead, the finder decodes
// the text as it goes, and looks up the last 48 bits that it has read.
type digestFinder struct {
	byPrefix map[uint64][]byte
	// filter has one bit set for each prefix, so that most text is skipped without a lookup in the map.
	filter []uint64
}

func newDigestFinder(secrets map[string]struct{}) *digestFinder {
	f := &digestFinder{
		byPrefix: make(map[uint64][]byte, 4*len(secrets)), filter: make([]uint64, 1<<bits.Len(uint(4*len(secrets)))),
	}
	for secret := range secrets {
		data := []byte(secret)
		md5Sum := md5.Sum(data)   //nolint:gosec // See the import.
		sha1Sum := sha1.Sum(data) //nolint:gosec // See the import.
		sha256Sum := sha256.Sum256(data)
		sha512Sum := sha512.Sum512(data)
		for _, sum := range [][]byte{md5Sum[:], sha1Sum[:], sha256Sum[:], sha512Sum[:]} {
			prefix := binary.BigEndian.Uint64(sum) >> (64 - prefixBits)
			word, bit := f.filterBit(prefix)
			*word |= bit
			f.byPrefix[prefix] = sum
		}
	}
	return f
}

func (f *digestFinder) filterBit(prefix uint64) (word *uint64, bit uint64) {
	return &f.filter[prefix>>6&uint64(len(f.filter)-1)], 1 << (prefix & 63) //nolint:gosec // The filter is never empty.
}

// startingWith returns the digest whose prefix equals the lowest bits of read, or nil if there is none.
func (f *digestFinder) startingWith(read uint64) []byte {
	prefix := read & (1<<prefixBits - 1)
	if word, bit := f.filterBit(prefix); *word&bit == 0 {
		return nil
	}
	return f.byPrefix[prefix]
}

// find returns the parts of text that are digests.
func (f *digestFinder) find(text string) (spans []span) {
	if len(text) < minDigestText || len(f.byPrefix) == 0 {
		return nil
	}
	var asHex, asBase64 uint64
	var hexRun, base64Run int
	for i := range len(text) {
		digit := base64Values[text[i]]
		if digit == noDigit {
			hexRun, base64Run = 0, 0
			continue
		}
		asBase64 = asBase64<<6 | uint64(digit)
		base64Run++
		if base64Run >= prefixBase64Digits {
			if sum := f.startingWith(asBase64); sum != nil {
				spans = appendBase64(spans, text, i+1-prefixBase64Digits, sum)
			}
		}
		digit = hexValues[text[i]]
		if digit == noDigit {
			hexRun = 0
			continue
		}
		asHex = asHex<<4 | uint64(digit)
		hexRun++
		if hexRun >= prefixHexDigits {
			if sum := f.startingWith(asHex); sum != nil {
				spans = appendHex(spans, text, i+1-prefixHexDigits, sum)
			}
		}
	}
	return spans
}

func appendHex(spans []span, text string, start int, sum []byte) []span {
	if end := start + 2*len(sum); end <= len(text) && strings.EqualFold(text[start:end], hex.EncodeToString(sum)) {
		return append(spans, span{start, end})
	}
	return spans
}

func appendBase64(spans []span, text string, start int, sum []byte) []span {
	for _, encoding := range []*base64.Encoding{
		base64.StdEncoding, base64.URLEncoding, base64.RawStdEncoding, base64.RawURLEncoding,
	} {
		if form := encoding.EncodeToString(sum); strings.HasPrefix(text[start:], form) {
			return append(spans, span{start, start + len(form)})
		}
	}
	return spans
}
