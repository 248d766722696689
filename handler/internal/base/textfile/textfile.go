// Package textfile decodes text files as editors and shells save them.
package textfile

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// The codes of the problems that [Decode] returns.
const (
	// CodeEncoding means that the file is binary, or text in an encoding that cannot be told for certain.
	CodeEncoding = "unsupported_encoding"
	// CodeCutOff means that the file ends in the middle of a character.
	CodeCutOff = "text_cut_off"
)

const (
	byteOrderMark = "\ufeff"
	// sampleSize is how many bytes decide whether a file without a byte order mark is UTF-16.
	sampleSize = 1024
)

// Decode returns the text of a file as UTF-8 without a byte order mark. It takes UTF-8 and UTF-16 of either byte
// order, each with or without the mark, and leaves line endings alone. For UTF-8 the result is part of data, not a
// copy. Anything else is refused with a problem, whose detail starts with "the file" and does not name it.
func Decode(data []byte) ([]byte, error) {
	if order := utf16Order(data); order != nil {
		var err error
		data, err = fromUTF16(data, order)
		if err != nil {
			return nil, err
		}
	}
	// A tool that adds a mark to a file that had one leaves two.
	for bytes.HasPrefix(data, []byte(byteOrderMark)) {
		data = data[len(byteOrderMark):]
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, problem.New(problem.Invalid, CodeEncoding,
			"the file is binary, or text in neither UTF-8 nor UTF-16. Save it as UTF-8.")
	}
	if !utf8.Valid(data) {
		return nil, notUTF8(data)
	}
	return data, nil
}

// utf16Order returns nil unless data is UTF-16. Without a mark, it goes by the zero half of each ASCII character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return binary.BigEndian
	}
	sample := data[:min(len(data), sampleSize)]
	var zeros [2]int
	for i, b := range sample {
		if b == 0 {
			zeros[i%2]++
		}
	}
	enough := len(sample) / 8
	switch {
	case zeros[1] > enough && zeros[1] > 4*zeros[0]:
		return binary.LittleEndian
	case zeros[0] > enough && zeros[0] > 4*zeros[1]:
		return binary.BigEndian
	}
	return nil
}

func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	text := make([]byte, 0, len(data)/2)
	for len(data) >= 2 {
		r, size := rune(order.Uint16(data)), 2
		if utf16.IsSurrogate(r) {
			if len(data) < 4 {
				return nil, cutOff()
			}
			r, size = utf16.DecodeRune(r, rune(order.Uint16(data[2:]))), 4
			if r == utf8.RuneError {
				return nil, problem.New(problem.Invalid, CodeEncoding,
					"the file is not valid UTF-16 on line %d. Save it as UTF-8.", lineAfter(text))
			}
		}
		text, data = utf8.AppendRune(text, r), data[size:]
	}
	if len(data) > 0 {
		return nil, cutOff()
	}
	return text, nil
}

// notUTF8 locates the first fault. A legacy code page is not guessed, since a wrong guess would alter values unseen.
func notUTF8(data []byte) error {
	at := 0
	for {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size <= 1 {
			break
		}
		at += size
	}
	if !utf8.FullRune(data[at:]) {
		return cutOff()
	}
	return problem.New(problem.Invalid, CodeEncoding,
		"the file is not UTF-8: line %d has the byte 0x%02X, as in a Windows code page. Save it as UTF-8.",
		lineAfter(data[:at]), data[at])
}

func cutOff() error {
	return problem.New(problem.Invalid, CodeCutOff,
		"the file ends in the middle of a character, so it is cut off or not UTF-8. Copy it again, or save it as UTF-8.")
}

func lineAfter(text []byte) int { return bytes.Count(text, []byte("\n")) + 1 }
