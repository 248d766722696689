package plan

import (
	"encoding/json"
	"strconv"
	"strings"
)

// maxShared is the longest text of an object or list that is looked for among the earlier ones. Longer ones seldom
// repeat, and the bound keeps the text from being hashed once for each level of nesting.
const maxShared = 8 << 10

// maxReserved bounds the extents that are allocated before the text is known to be JSON.
const maxReserved = 1 << 20

// decoder turns JSON into the values that encoding/json would give, at a fraction of the cost. A plan says most
// things several times: a resource's values stand in up to four places, and masks and tags repeat from one resource
// to the next. So objects and lists with the same text are decoded once and shared, and strings point into the text.
type decoder struct {
	scanner
	// opened is the index of the next extent.
	opened int32
	shared map[string]any
	meter  *meter
	// longest is the length of the longest string.
	longest int
}

func newDecoder(text string) *decoder {
	containers := min(strings.Count(text, "{")+strings.Count(text, "["), maxReserved)
	return &decoder{scanner: scanner{text: text, extents: make([]extent, 0, containers)}, shared: map[string]any{}}
}

// decode returns the value that starts at an offset. It leaves d.at after the value, or at the fault.
func (d *decoder) decode(start int) (any, error) {
	d.at, d.extents = start, d.extents[:0]
	values, longest := d.values, d.longest
	if err := d.value(0); err != nil {
		return nil, err
	}
	d.at, d.opened = start, 0
	d.meter.spend(perValue * (d.values - values))
	v := d.build()
	d.meter.spend(perStringByte * (d.longest - longest))
	return v, nil
}

// build relies on the scanner having accepted the text.
func (d *decoder) build() any {
	switch d.token() {
	case '"':
		return d.buildString()
	case '{', '[':
		return d.buildShared()
	case 't':
		d.at += len("true")
		return true
	case 'f':
		d.at += len("false")
		return false
	case 'n':
		d.at += len("null")
		return nil
	}
	start := d.at
	_ = d.number()
	return json.Number(d.text[start:d.at])
}

func (d *decoder) buildShared() any {
	e := d.extents[d.opened]
	text := d.text[d.at:e.end]
	var v any
	if len(text) <= maxShared {
		v = d.shared[text]
	}
	if v == nil {
		d.opened++
		if text[0] == '{' {
			v = d.buildObject(int(e.size))
		} else {
			v = d.buildList(int(e.size))
		}
		if len(text) <= maxShared {
			d.shared[text] = v
		}
	}
	d.at, d.opened = int(e.end), e.next
	return v
}

func (d *decoder) buildObject(size int) object {
	d.meter.spend(perObject + perMember*size)
	o := make(object, size)
	for range size {
		d.skipPunctuation()
		d.token()
		key := d.buildString()
		d.skipPunctuation()
		o[key] = d.build()
	}
	return o
}

func (d *decoder) buildList(size int) []any {
	d.meter.spend(perList + perElement*size)
	list := make([]any, size)
	for i := range list {
		d.skipPunctuation()
		list[i] = d.build()
	}
	return list
}

// skipPunctuation passes the opening bracket, comma or colon that comes before a key or a value.
func (d *decoder) skipPunctuation() {
	d.token()
	d.at++
}

func (d *decoder) buildString() string {
	start := d.at
	rest := d.text[start+1:]
	if plain := rest[:strings.IndexByte(rest, '"')]; strings.IndexByte(plain, '\\') < 0 {
		d.at += len(plain) + len(`""`)
		d.longest = max(d.longest, len(plain))
		return plain
	}
	_ = d.string()
	d.longest = max(d.longest, d.at-start)
	d.meter.spend(d.at - start)
	// Go reads the escapes that it shares with JSON as JSON does, and refuses the others: \/ and surrogates.
	if unescaped, err := strconv.Unquote(d.text[start:d.at]); err == nil {
		return unescaped
	}
	var unescaped string
	_ = json.Unmarshal([]byte(d.text[start:d.at]), &unescaped)
	return unescaped
}
