package plan

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzDecoderAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+10,true,false,null,{},[]],"b":{"a":[]},"c":{"a":[]},"a":"last wins"}`,
		" [ { \"a\" : 1 } ,\r\n\t{ \"a\" : 1 } , [ [ ] ] , 2 ] ", `9007199254740993`,
		`"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude80\ud800 é"`, `"eight by\"tes, eight more\\"`, `"\u0000"`,
		`[1,]`, `[,1]`, `{"a":1,}`, `{"a" 1}`, `{1:2}`, `[1 2]`, `01`, `1.`, `-`, `1e`, `.5`, `nul`, `"\x"`, `"\u12"`,
		"\"a long line\nbreak\"", `[}`, `{"a":`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Count(text, "[")+strings.Count(text, "{") > MaxDepth {
			return
		}
		d := newDecoder([]byte(text), nil)
		got, err := d.decode(0)
		whole := err == nil && strings.Trim(text[d.offset:], " \t\r\n") == ""
		require.Equal(t, json.Valid([]byte(text)), whole)
		if !whole {
			return
		}
		for _, form := range []string{text, string(appendJSON(nil, got))} {
			var want any
			reference := json.NewDecoder(strings.NewReader(form))
			reference.UseNumber()
			require.NoError(t, reference.Decode(&want))
			require.Equal(t, want, got)
		}
	})
}

func TestTheSizeLimitHoldsForStreamsAndAfterInflating(t *testing.T) {
	text := strings.Repeat(" ", 10_000)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, errors.Join(err, w.Close()))
	for _, file := range []string{text, packed.String()} {
		_, err := readText(io.MultiReader(strings.NewReader(file)), 10_000)
		require.NoError(t, err)
		_, err = readText(io.MultiReader(strings.NewReader(file)), 9_999)
		require.Equal(t, tooLarge(), err)
	}
}

func TestDecodingStopsAtTheLimitOnValues(t *testing.T) {
	d := newDecoder([]byte(`[1,2,3]`), nil)
	d.values = MaxValues - 3
	_, err := d.decode(0)
	require.ErrorContains(t, explainDecodeError(d.text, 0, d.offset, err), "limit of 20000000 values")
}
