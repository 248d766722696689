package memory

// A parser takes memory for each token, however short the token is, and cannot be interrupted. So the size of code is
// limited by its number of tokens.
const (
	// MaxFileTokens is the most tokens in one file of HCL or YAML, and in all the Rego of a bundle.
	MaxFileTokens = 2_000_000
	// MaxTokens is the most tokens in a module together with the modules that it calls.
	MaxTokens = 4_000_000

	// keptPerToken is the bytes for the syntax trees that are kept, one for each engine. parsingPerToken is the extra
	// bytes for a file while it is being parsed.
	keptPerToken    = 130
	parsingPerToken = 170
)

// Tokens returns an upper bound on the tokens that a parser finds in a text. It counts each word, each digit of a
// number, and every other character except a space.
func Tokens[Text string | []byte](text Text) (tokens int64) {
	inWord := false
	for i := range len(text) {
		c := text[i]
		isLetter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_'
		isDigit := '0' <= c && c <= '9'
		if c != ' ' && (!inWord || !isLetter && !isDigit) {
			tokens++
		}
		inWord = isLetter || inWord && isDigit
	}
	return tokens
}

// ForCode returns the most memory that parsing code takes, given the tokens of all its files and of the largest file.
func ForCode(all, largest int64) int64 {
	return keptPerToken*min(all, MaxTokens) + parsingPerToken*min(largest, MaxFileTokens)
}
