package problem

import (
	"net/http"
	"slices"
)

// IsRefusal reports whether an error is a definite no, which trying again will not change: a problem with a 4xx
// status, other than a timeout or too many requests. Any other error is temporary, and is worth another attempt.
// Joined errors are a refusal only if each of them is.
func IsRefusal(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !IsRefusal(err) })
	}
	p, ok := As(err)
	return ok && p.Kind >= Malformed && p.Kind < Internal && p.Kind != Busy && p.Kind != http.StatusRequestTimeout
}
