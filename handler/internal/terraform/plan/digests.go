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
	// A digest is looked up by its first 48 bits, which are 12 hex digits or 8 of base64.
	openingBits   = 48
	openingHex    = openingBits / 4
	openingBase64 = openingBits / 6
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

// digestFinder finds the MD5, SHA-1, SHA-256 and SHA-512 of secrets, in hex of either case and in either alphabet of
// base64. As patterns of a [matcher] these would be a thousand bytes for each secret, so it decodes the text instead.
type digestFinder struct {
	byOpening map[uint64][]byte
	// filter has a bit for each opening, so that most text is passed over without a look at the map.
	filter []uint64
}

func newDigestFinder(secrets map[string]struct{}) *digestFinder {
	f := &digestFinder{
		byOpening: make(map[uint64][]byte, 4*len(secrets)), filter: make([]uint64, 1<<bits.Len(uint(4*len(secrets)))),
	}
	for secret := range secrets {
		data := []byte(secret)
		a, b, c, d := md5.Sum(data), sha1.Sum(data), sha256.Sum256(data), sha512.Sum512(data) //nolint:gosec // See above.
		for _, sum := range [][]byte{a[:], b[:], c[:], d[:]} {
			opening := binary.BigEndian.Uint64(sum) >> (64 - openingBits)
			word, bit := f.place(opening)
			f.byOpening[opening], *word = sum, *word|bit
		}
	}
	return f
}

func (f *digestFinder) place(opening uint64) (word *uint64, bit uint64) {
	return &f.filter[opening>>6&uint64(len(f.filter)-1)], 1 << (opening & 63) //nolint:gosec // It has a word.
}

// startingWith returns the digest that starts with the last bits of read, or nil.
func (f *digestFinder) startingWith(read uint64) []byte {
	opening := read & (1<<openingBits - 1)
	if word, bit := f.place(opening); *word&bit == 0 {
		return nil
	}
	return f.byOpening[opening]
}

// find returns the parts of text that are digests.
func (f *digestFinder) find(text string) (spans []span) {
	if len(text) < minDigestText || len(f.byOpening) == 0 {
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
		if base64Run >= openingBase64 {
			if sum := f.startingWith(asBase64); sum != nil {
				spans = appendBase64(spans, text, i+1-openingBase64, sum)
			}
		}
		digit = hexValues[text[i]]
		if digit == noDigit {
			hexRun = 0
			continue
		}
		asHex = asHex<<4 | uint64(digit)
		hexRun++
		if hexRun >= openingHex {
			if sum := f.startingWith(asHex); sum != nil {
				spans = appendHex(spans, text, i+1-openingHex, sum)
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
