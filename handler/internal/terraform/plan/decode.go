package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	errSyntax  = errors.New("not JSON")
	errTooDeep = errors.New("nested too deeply")
	errTooMany = errors.New("too many values")
)

// maxSharedText is the longest JSON text of an object or list that the decoder compares with earlier ones. Longer
// texts seldom repeat, and without a limit the whole plan would be hashed once for each level of nesting.
const maxSharedText = 8 << 10

// decoder turns JSON into the values that encoding/json would give, in far less memory.
//
// A plan says most things several times: a resource's values appear in up to four places, and tags and sensitivity
// marks repeat from one resource to the next. So the decoder builds one value for all objects or lists that have the
// same text, and its strings point into the text instead of copying it. Later steps, such as redaction, also do their
// work only once for a shared value.
type decoder struct {
	// data and text are the same bytes.
	data []byte
	text string
	// offset is where the last call of decode stopped: after the value, or at the error.
	offset int

	tokens jsontext.Decoder
	// pending holds the keys and values of the objects and lists that are still open. They are built only when the
	// closing bracket shows that the same text has not been decoded before.
	pending []item
	// shared holds the objects and lists that have been built, by their text.
	shared map[string]any
	// unescaped is a buffer that unquote reuses.
	unescaped []byte

	meter *meter
	// values counts all the values that have been read, and longestString is the length of the longest string.
	values, longestString int
}

// item is a key or a value that has been read, and is not yet part of an object or list.
type item struct {
	// built is the value of an object or list, and is nil for any other item.
	built any
	// start and end locate the item's text, with the white space, comma or colon before it.
	start, end int
}

// container is an object or list whose closing bracket has not been read yet.
type container struct {
	// start is the offset of the opening bracket, and firstItem is the index in pending of the first item inside.
	start, firstItem int
	isObject         bool
}

// newDecoder returns a decoder of data, which must never change afterwards.
func newDecoder(data []byte, m *meter) *decoder {
	// Growing the map would hash every text in it again. Real plans have about one distinct text in this many bytes.
	const bytesPerSharedValue = 400
	shared := make(map[string]any, len(data)/bytesPerSharedValue)
	return &decoder{data: data, text: asUnchangingString(data), shared: shared, meter: m}
}

// decode returns the JSON value that starts at the given offset. Its errors never quote the text, which has secrets.
func (d *decoder) decode(start int) (any, error) {
	valuesBefore, longestBefore := d.values, d.longestString
	if err := d.readTokens(start); err != nil {
		return nil, err
	}
	value := d.build(d.pending[0])
	d.meter.add(perValue*(d.values-valuesBefore) + perStringByte*(d.longestString-longestBefore))
	return value, nil
}

// readTokens reads one whole value, and leaves it as the only pending item.
func (d *decoder) readTokens(start int) error {
	// Like encoding/json, the decoder takes the last of two equal keys and accepts an escape of half a surrogate pair.
	// A bytes.Buffer is the one kind of reader that jsontext does not copy from.
	d.tokens.Reset(bytes.NewBuffer(d.data[start:]), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	d.offset = start
	d.pending = d.pending[:0]
	var open []container
	for {
		token, err := d.tokens.ReadToken()
		if err != nil {
			d.offset = d.errorOffset(start, err)
			return errSyntax
		}
		next := item{start: d.offset, end: start + int(d.tokens.InputOffset())}
		d.offset = next.end
		switch kind := token.Kind(); kind {
		case '{', '[':
			open = append(open, container{start: d.offset - 1, firstItem: len(d.pending), isObject: kind == '{'})
			if len(open) > MaxDepth {
				return errTooDeep
			}
			continue
		case '}', ']':
			next.built = d.closeContainer(open[len(open)-1])
			open = open[:len(open)-1]
		}
		if !d.expectsKey(open) {
			d.values++
		}
		if d.values > MaxValues {
			return errTooMany
		}
		d.push(next)
		if len(open) == 0 {
			return nil
		}
	}
}

// errorOffset returns where the value that begins at start stops being JSON.
func (d *decoder) errorOffset(start int, err error) int {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return len(d.text)
	}
	return start + int(syntax.ByteOffset)
}

// expectsKey reports whether the next item is the key of an object's member.
func (d *decoder) expectsKey(open []container) bool {
	if len(open) == 0 {
		return false
	}
	innermost := open[len(open)-1]
	return innermost.isObject && (len(d.pending)-innermost.firstItem)%2 == 0
}

func (d *decoder) push(next item) {
	if len(d.pending) == cap(d.pending) {
		// A huge list must be refused while it is read, and not only when it is built.
		d.meter.expect(perMember / 2 * len(d.pending))
	}
	d.pending = append(d.pending, next)
}

// closeContainer takes a container's items out of pending, and returns the object or list that they make.
func (d *decoder) closeContainer(c container) any {
	text, items := d.text[c.start:d.offset], d.pending[c.firstItem:]
	d.pending = d.pending[:c.firstItem]
	if len(text) > maxSharedText {
		return d.buildContainer(c, items)
	}
	value, found := d.shared[text]
	if !found {
		value = d.buildContainer(c, items)
		d.shared[text] = value
	}
	return value
}

func (d *decoder) buildContainer(c container, items []item) any {
	if c.isObject {
		size := len(items) / 2
		d.meter.add(perObject + perMember*size)
		members := make(object, size)
		for i := 0; i < len(items); i += 2 {
			members[d.unquote(d.textOf(items[i]))] = d.build(items[i+1])
		}
		return members
	}
	d.meter.add(perList + perElement*len(items))
	elements := make([]any, len(items))
	for i, element := range items {
		elements[i] = d.build(element)
	}
	return elements
}

func (d *decoder) build(it item) any {
	if it.built != nil {
		return it.built
	}
	text := d.textOf(it)
	switch text[0] {
	case '"':
		return d.unquote(text)
	case 't', 'f':
		return text == "true"
	case 'n':
		return nil
	}
	return json.Number(text)
}

// textOf returns the text of a string, number, boolean or null.
func (d *decoder) textOf(it item) string {
	text := d.text[it.start:it.end]
	for text[0] <= ' ' || text[0] == ',' || text[0] == ':' {
		text = text[1:]
	}
	return text
}

func (d *decoder) unquote(quoted string) string {
	content := unquoted(quoted)
	d.longestString = max(d.longestString, len(content))
	if strings.IndexByte(content, '\\') < 0 {
		return content
	}
	d.meter.add(len(quoted))
	// The only possible error is half a surrogate pair, which becomes U+FFFD as it does in encoding/json.
	d.unescaped, _ = jsontext.AppendUnquote(d.unescaped[:0], quoted)
	return string(d.unescaped)
}
