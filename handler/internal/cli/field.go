package cli

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// object is a JSON object, whose numbers are [json.Number].
type object = map[string]any

type kind int

const (
	aText kind = iota
	aNumber
	aSwitch
	// aList takes values that are repeated or separated by commas, and repeats takes each one whole.
	aList
	repeats
	// aTime counts a span forward from now, and aPastTime counts it back.
	aTime
	aPastTime
	aJSON
	// aFile sets the text of a local file.
	aFile
	// pairs sets NAME=VALUE in an object, and removes the name if the value is empty.
	pairs
	// secrets and secretFiles set names in an object, to values that are never arguments.
	secrets
	secretFiles
)

// field is a flag, and the field of the request that it sets.
type field struct {
	kind       kind
	name, help string
	// path is the field's place in the body, with dots. Without a body it is a query parameter.
	path string
	// own is set if the command reads the flag itself.
	own bool
	// inQuery is set for a query parameter of a request that has a body.
	inQuery bool
}

// flag describes a flag as "name", or as "name=path" if the field is called something else.
func flag(k kind, spec, help string) field {
	name, path, renamed := strings.Cut(spec, "=")
	if !renamed {
		path = strings.ReplaceAll(name, "-", "_")
	}
	return field{kind: k, name: name, path: path, help: help}
}

// option describes a flag that is no field.
func option(k kind, name, help string) field {
	return field{kind: k, name: name, help: help, own: true}
}

func (f field) query() field {
	f.inQuery = true
	return f
}

// The flags that many commands have.
var (
	limit       = option(aNumber, "limit", "show at most this `many`")
	wholeBody   = option(aText, "file", "`file` with the whole request as JSON, or - for standard input")
	description = flag(aText, "description", "`text` that says what it is for")
	usableBy    = flag(aList, "usable-by", "`who` may use it: user:ID, group:ID or everyone")
)

// secretFlags are the flags that set secrets in an object of the body, or in the body itself.
func secretFlags(path string) []field {
	return []field{
		flag(secrets, "secret="+path, "`name` of a secret to ask for, or to read from standard input; may be repeated"),
		flag(secretFiles, "secret-file="+path, "a secret from a file, as `name=file`; may be repeated"),
	}
}

func (f field) define(command *cobra.Command) {
	switch flags := command.Flags(); f.kind {
	case aText, aTime, aPastTime, aJSON, aFile:
		flags.String(f.name, "", f.help)
	case aNumber:
		flags.Int(f.name, 0, f.help)
	case aSwitch:
		flags.Bool(f.name, false, f.help)
	case aList:
		flags.StringSlice(f.name, nil, f.help)
	default:
		flags.StringArray(f.name, nil, f.help)
	}
	f.complete(command)
}

// value returns what a flag that was given sets its field to. Nil removes the field.
func (s *session) value(f field) (any, error) {
	text := s.text(f.name)
	switch {
	case f.kind == aNumber:
		return json.Number(text), nil
	case f.kind == aSwitch:
		return s.on(f.name), nil
	case f.kind == aList || f.kind == repeats:
		return append([]string{}, s.texts(f.name)...), nil
	case f.kind == aText:
		return text, nil
	case f.kind == aFile:
		return s.fileText(f.name, text)
	case text == "":
		return nil, nil
	case f.kind == aTime || f.kind == aPastTime:
		return f.parseTime(text, time.Now())
	case !json.Valid([]byte(text)):
		return nil, unusable("--%s: this is not JSON. Put it in single quotes, so that the shell keeps its own.", f.name)
	default:
		return decode([]byte(text)), nil
	}
}

// maxFileField is the size of the largest file that becomes one field.
const maxFileField = 1 << 20

// fileText refuses an empty file, which the service could not tell from none.
func (s *session) fileText(flag, name string) (string, error) {
	text, err := s.readText(name, maxFileField)
	if err == nil && len(text) == 0 {
		err = unusable("--%s: %s is empty.", flag, name)
	}
	return string(text), err
}

// parseTime reads a time, a date, which starts at midnight UTC, or a span from now.
func (f field) parseTime(text string, now time.Time) (string, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Format(time.RFC3339), nil
		}
	}
	span := text
	if days, err := strconv.ParseInt(strings.TrimSuffix(text, "d"), 10, 32); err == nil && strings.HasSuffix(text, "d") {
		span = fmt.Sprintf("%dh", 24*days)
	}
	d, err := time.ParseDuration(span)
	if err != nil {
		return "", unusable("--%s: %q is not a time. Give one like 2027-03-31, 2027-03-31T17:00:00+01:00, 12h or 30d.",
			f.name, text)
	}
	if f.kind == aPastTime {
		d = -d.Abs()
	}
	return now.Add(d).UTC().Format(time.RFC3339), nil
}

// set puts a flag's value into a body.
func (s *session) set(body object, f field) error {
	switch f.kind {
	case secrets, secretFiles:
		into := within(body, f.path)
		return s.eachSecret(f, func(name, value string) error {
			into[name] = value
			return nil
		})
	case pairs:
		into := within(body, f.path)
		return s.eachPair(f.name, func(name, value string) error {
			into[name] = value
			if value == "" {
				delete(into, name)
			}
			return nil
		})
	default:
		value, err := s.value(f)
		dot := strings.LastIndex(f.path, ".")
		into, name := within(body, f.path[:max(dot, 0)]), f.path[dot+1:]
		into[name] = value
		if value == nil {
			delete(into, name)
		}
		return err
	}
}

func (s *session) eachPair(flag string, each func(name, value string) error) error {
	for _, pair := range s.texts(flag) {
		name, value, ok := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if !ok || name == "" {
			return unusable("--%s takes a name, an equals sign and a value.", flag)
		}
		if err := each(name, value); err != nil {
			return err
		}
	}
	return nil
}

// within returns the object at a path, and makes it if it is missing.
func within(body object, path string) object {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		inner, ok := body[name].(object)
		if !ok {
			inner = object{}
			body[name] = inner
		}
		body = inner
	}
	return body
}
