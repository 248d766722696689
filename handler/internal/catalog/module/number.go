package module

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

const maxNumberLength = 100

// numberPattern matches a semantic version without build metadata. Build metadata is refused because it would give one
// version two names.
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

// CompareNumbers orders version numbers from lowest to highest. Numbers that have the same rank or cannot be parsed are
// ordered as text.
func CompareNumbers(a, b string) int {
	x, errX := version.NewSemver(a)
	y, errY := version.NewSemver(b)
	if errX != nil || errY != nil || x.Equal(y) {
		return strings.Compare(a, b)
	}
	// go-version ranks "rc" above "rc.fix", which contradicts the Semantic Versioning specification.
	if x.Prerelease() != "" && y.Prerelease() != "" && x.Core().Equal(y.Core()) {
		order := slices.CompareFunc(strings.Split(x.Prerelease(), "."), strings.Split(y.Prerelease(), "."), compareParts)
		return cmp.Or(order, strings.Compare(a, b))
	}
	return x.Compare(y)
}

// compareParts orders the dot-separated parts of pre-release labels. Numeric parts are ordered by value, and come
// before other parts.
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

// signalsBreak reports whether the step between two version numbers warns users of a breaking change. It does if the
// major number changes, if the minor number changes before 1.0, or if the first version is a pre-release of the second.
func signalsBreak(from, to string) bool {
	fromRelease, _, _ := strings.Cut(from, "-")
	toRelease, _, _ := strings.Cut(to, "-")
	a, b := strings.Split(fromRelease, "."), strings.Split(toRelease, ".")
	newMajor := a[0] != b[0]
	newMinorBeforeOne := a[0] == "0" && a[1] != b[1]
	return newMajor || newMinorBeforeOne || fromRelease == toRelease
}
