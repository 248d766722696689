package textfile_test

import (
	"encoding/binary"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/textfile"
)

const text = "owner = \"Zoë 世界 🚀\"\r\nregion = \"westeurope\"\n"

func inUTF16(order binary.AppendByteOrder, text string) []byte {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	for name, data := range map[string][]byte{
		"UTF-8":                []byte(text),
		"UTF-8 with a mark":    []byte("\ufeff" + text),
		"UTF-8 with two marks": []byte("\ufeff\ufeff" + text),
		"UTF-16LE with a mark": inUTF16(binary.LittleEndian, "\ufeff"+text),
		"UTF-16BE with a mark": inUTF16(binary.BigEndian, "\ufeff"+text),
	} {
		decoded, err := textfile.Decode(data)
		require.NoError(t, err, name)
		assert.Equal(t, text, string(decoded), name)
	}
}

func TestTinyFilesAreRead(t *testing.T) {
	for data, want := range map[string]string{"": "", "\xff\xfe": "", "1": "1", "\xff\xfe1\x00": "1"} {
		decoded, err := textfile.Decode([]byte(data))
		require.NoError(t, err)
		assert.Equal(t, want, string(decoded))
	}
}

func TestUTF16WithoutAByteOrderMarkIsRefused(t *testing.T) {
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		for _, content := range []string{text, "1", "{}"} {
			_, err := textfile.Decode(inUTF16(order, content))
			assert.Equal(t, textfile.CodeEncoding, problem.Code(err))
			assert.ErrorContains(t, err, "UTF-16 without a byte order mark")
			assert.ErrorContains(t, err, "Save it as UTF-8")
		}
	}
}

func TestUTF8IsNotCopied(t *testing.T) {
	data := []byte(text)
	decoded, err := textfile.Decode(data)
	require.NoError(t, err)
	assert.Same(t, &data[0], &decoded[0])
}

func TestWhatCannotBeReadForCertainIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ data, code, says string }{
		"Windows-1252":       {"a\nZo\xeb = 1\n", textfile.CodeEncoding, "line 2 has the byte 0xEB"},
		"binary":             {"\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00", textfile.CodeEncoding, "binary"},
		"UTF-32":             {"\xff\xfe\x00\x00a\x00\x00\x00", textfile.CodeEncoding, "Save it as UTF-8"},
		"a lone surrogate":   {"\xff\xfe\n\x00\x3d\xd8a\x00", textfile.CodeEncoding, "UTF-16 on line 2"},
		"half a UTF-8 rune":  {"Zo\xc3", textfile.CodeCutOff, "cut off"},
		"half a UTF-16 unit": {"\xff\xfea\x00b", textfile.CodeCutOff, "cut off"},
		"half a UTF-16 pair": {"\xff\xfea\x00\x3d\xd8", textfile.CodeCutOff, "cut off"},
	} {
		_, err := textfile.Decode([]byte(c.data))
		assert.Equal(t, c.code, problem.Code(err), name)
		assert.ErrorContains(t, err, c.says, name)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(text))
	f.Add(inUTF16(binary.BigEndian, "\ufeff"+text))
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := textfile.Decode(data)
		if err != nil {
			require.True(t, problem.Is(err, problem.Invalid))
			return
		}
		require.True(t, utf8.Valid(decoded))
	})
}
