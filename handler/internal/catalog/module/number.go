package module

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

const maxNumberLength = 100

// numberPattern is a semantic version without build metadata, which would give one version two names.
var numberPattern = regexp.MustCompile(
	`^(0|[1-9][0-9]{0,8})(\.(0|[1-9][0-9]{0,8})){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

// ParseNumber returns a semantic version as it is stored, which is without a leading "v".
func ParseNumber(text string) (number string, valid bool) {
	number = text
	if strings.HasPrefix(text, "v") || strings.HasPrefix(text, "V") {
		number = text[1:]
	}
	return number, len(number) <= maxNumberLength && numberPattern.MatchString(number)
}

// CompareNumbers orders versions from the lowest. Those that rank alike or cannot be read go by their text.
func CompareNumbers(a, b string) int {
	x, errX := version.NewSemver(a)
	y, errY := version.NewSemver(b)
	if errX != nil || errY != nil || x.Equal(y) {
		return strings.Compare(a, b)
	}
	// The library ranks "rc" above "rc.fix", against the specification.
	if x.Prerelease() != "" && y.Prerelease() != "" && x.Core().Equal(y.Core()) {
		order := slices.CompareFunc(strings.Split(x.Prerelease(), "."), strings.Split(y.Prerelease(), "."), compareParts)
		return cmp.Or(order, strings.Compare(a, b))
	}
	return x.Compare(y)
}

// compareParts orders the parts of pre-releases: numbers by their value, and then words.
func compareParts(a, b string) int {
	isWord := func(part string) bool { return strings.Trim(part, "0123456789") != "" }
	switch {
	case isWord(a) && isWord(b):
		return strings.Compare(a, b)
	case isWord(a):
		return 1
	case isWord(b):
		return -1
	}
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func isPrerelease(number string) bool { return strings.Contains(number, "-") }

// admitsBreak reports whether the step between two versions warns users of a breaking change: by a new major number,
// by a new minor one before 1.0, or because the first was a pre-release of the second.
func admitsBreak(from, to string) bool {
	fromRelease, _, _ := strings.Cut(from, "-")
	toRelease, _, _ := strings.Cut(to, "-")
	a, b := strings.Split(fromRelease, "."), strings.Split(toRelease, ".")
	return a[0] != b[0] || a[0] == "0" && a[1] != b[1] || fromRelease == toRelease
}
