package memory

import "unicode"

// perToken is what HCL takes for a token while it parses a file: the list of tokens as it grows, and the syntax tree.
const perToken = 300

// ForCode returns the most that parsing a file of HCL or JSON takes. It counts each word, sign and line as a token.
func ForCode(text []byte) int64 {
	var tokens int64
	inWord := false
	for _, c := range text {
		isLetter := unicode.IsLetter(rune(c)) && c <= unicode.MaxASCII || c == '_'
		isDigit := '0' <= c && c <= '9'
		if c != ' ' && (!inWord || !isLetter && !isDigit) {
			tokens++
		}
		inWord = isLetter || inWord && isDigit
	}
	return perToken*tokens + 4*int64(len(text))
}
