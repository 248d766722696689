// Package secret holds values that must not be printed, logged or stored in clear.
package secret

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// Redacted stands in for a secret wherever one would be shown.
const Redacted = "[redacted]"

// Value holds a secret. It prints, logs and marshals as [Redacted]. Only [Value.Reveal] returns the text, so a reviewer
// can find every use by searching for that word.
type Value struct {
	// text is a pointer because fmt prints the unexported fields of an enclosing struct without calling their methods.
	// It then prints only an address.
	text *string
}

// New wraps text.
func New(text string) Value { return Value{text: &text} }

// Reveal returns the secret itself.
func (v Value) Reveal() string {
	if v.text == nil {
		return ""
	}
	return *v.text
}

// IsZero reports whether the secret is empty.
func (v Value) IsZero() bool { return v.Reveal() == "" }

// Format implements [fmt.Formatter].
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, Redacted) }

// LogValue implements [slog.LogValuer].
func (Value) LogValue() slog.Value { return slog.StringValue(Redacted) }

// MarshalJSON implements [json.Marshaler].
func (Value) MarshalJSON() ([]byte, error) { return json.Marshal(Redacted) }

// UnmarshalText lets a request carry a secret as a plain string.
func (v *Value) UnmarshalText(text []byte) error {
	*v = New(string(text))
	return nil
}

// MaxSize is the size in bytes of the largest secret. It is just below Key Vault's limit of 25 KB.
const MaxSize = 24 << 10

// Check refuses a value that some vault could not store exactly.
func Check(value Value) error {
	text := value.Reveal()
	if len(text) > MaxSize {
		return problem.New(problem.TooLarge, "secret_too_large",
			"A secret holds at most %d KiB (%d bytes), and this one has %d bytes. Shorten it, or split it.",
			MaxSize>>10, MaxSize, len(text))
	}
	if !utf8.ValidString(text) {
		return problem.New(problem.Invalid, "secret_not_text", "A secret must be UTF-8 text. Encode binary data as base64.")
	}
	return nil
}

// CheckRemovals validates a request's list of stored secrets to remove. An unknown name is an error, because a typing
// mistake would otherwise leave a secret in use that its owner believes is gone.
func CheckRemovals(field string, remove, stored []string, isGiven func(name string) bool, faults *problem.Fields) {
	for _, name := range remove {
		if !slices.Contains(stored, name) {
			faults.Add(field, "no secret %.200q is stored; the stored ones are: %.1000s",
				name, cmp.Or(strings.Join(stored, ", "), "none"))
		} else if isGiven(name) {
			faults.Add(field, "%.200q has a new value in this request too; either replace it or remove it", name)
		}
	}
}

// ErrNotFound means that the tenant has no secret under a reference.
var ErrNotFound = errors.New("no such secret")

// Ref names one stored secret. It is not itself secret, and the value behind it never changes.
type Ref string

// Vault keeps secrets outside the store. A reference works only for the tenant that created it.
type Vault interface {
	// Put stores a value and returns its reference. The value must pass [Check], and id must be a new id in lower-case
	// base32.
	Put(ctx context.Context, tenant, id string, value Value) (Ref, error)
	// Get returns the value behind ref, or ErrNotFound.
	Get(ctx context.Context, tenant string, ref Ref) (Value, error)
	// Delete removes the value behind ref. Deleting a value that does not exist is not an error. The id that was given
	// to Put also works as ref, so that a value can be removed even if Put's answer was lost.
	Delete(ctx context.Context, tenant string, ref Ref) error
}
