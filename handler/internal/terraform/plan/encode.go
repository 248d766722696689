package plan

import (
	"encoding/json"
	"strconv"
)

// minJSONSize estimates the length of v as JSON. It does not count escapes, so the real length may be greater.
func minJSONSize(v any) int {
	size := len(`""`)
	switch v := v.(type) {
	case string:
		size += len(v)
	case json.Number:
		size = len(v)
	case []any:
		for _, child := range v {
			size += minJSONSize(child) + len(",")
		}
	case object:
		for key, child := range v {
			size += len(key) + minJSONSize(child) + len(`"":,`)
		}
	default:
		size = len("null")
	}
	return size
}

// appendJSON writes v as JSON with sorted keys and no white space. Fingerprints and markers are digests of this text,
// so it must never change. That is why no library writes it: libraries differ in how they escape strings.
func appendJSON(out []byte, v any) []byte {
	switch v := v.(type) {
	case string:
		return appendString(out, v)
	case json.Number:
		return append(out, v...)
	case bool:
		return strconv.AppendBool(out, v)
	case []any:
		out = append(out, '[')
		for i, child := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(out, child)
		}
		return append(out, ']')
	case object:
		out = append(out, '{')
		for i, key := range sortedKeys(v) {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendJSON(append(appendString(out, key), ':'), v[key])
		}
		return append(out, '}')
	}
	return append(out, "null"...)
}

func appendString(out []byte, s string) []byte {
	const digits = "0123456789abcdef"
	out = append(out, '"')
	start := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		out = append(out, s[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			out = append(out, '\\', c)
		case '\n':
			out = append(out, `\n`...)
		case '\r':
			out = append(out, `\r`...)
		case '\t':
			out = append(out, `\t`...)
		default:
			out = append(out, '\\', 'u', '0', '0', digits[c>>4], digits[c&0xf])
		}
	}
	return append(append(out, s[start:]...), '"')
}
