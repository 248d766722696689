package memory

// Parsers take memory by the token, however short, and cannot be interrupted. So code is limited by its tokens.
const (
	// MaxFileTokens is the most in one file of HCL or YAML, and in all the Rego of a bundle.
	MaxFileTokens = 2_000_000
	// MaxTokens is the most in a module and those that it calls.
	MaxTokens = 4_000_000

	// keptPerToken is for a syntax tree for each engine, and parsingPerToken for the file that is being parsed.
	keptPerToken    = 130
	parsingPerToken = 170
)

// Tokens counts each word, sign, digit and line of a text. No parser finds more.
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

// ForCode returns the most that parsing takes, given the tokens of all files and of the largest.
func ForCode(all, largest int64) int64 {
	return keptPerToken*min(all, MaxTokens) + parsingPerToken*min(largest, MaxFileTokens)
}
