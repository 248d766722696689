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

// flagKind is how a flag's value is read.
type flagKind int

const (
	textFlag flagKind = iota
	intFlag
	boolFlag
	// listFlag takes values that are repeated or separated by commas.
	listFlag
	// repeatedFlag takes repeated values, and does not split them at commas.
	repeatedFlag
	// timeFlag takes a time, a date, or a duration from now.
	timeFlag
	// pastTimeFlag takes a time, a date, or a duration before now.
	pastTimeFlag
	jsonFlag
	// fileFlag takes the name of a local file, and sets the field to the file's text.
	fileFlag
	// pairsFlag sets NAME=VALUE in an object, and removes the name if the value is empty.
	pairsFlag
	// secretFlag takes names, and reads their values from the terminal or from standard input.
	secretFlag
	// secretFileFlag takes NAME=FILE, and reads each value from its file.
	secretFileFlag
)

// flagSpec describes a flag, and the field of the request that the flag sets.
type flagSpec struct {
	kind       flagKind
	name, help string
	// path is the field's place in the body, such as gates.approvals. If the request has no body, it names a query
	// parameter.
	path string
	// isOption is set if the flag stands for no field, and the code of the command reads it.
	isOption bool
	// inQuery is set for a query parameter of a request that has a body.
	inQuery bool
	// choices are the values that the API allows, if it allows only some.
	choices []string
}

// flag describes a flag that sets a field. The spec is "name", or "name=path" if the field has another name.
func flag(kind flagKind, spec, help string) flagSpec {
	name, path, renamed := strings.Cut(spec, "=")
	if !renamed {
		path = strings.ReplaceAll(name, "-", "_")
	}
	return flagSpec{kind: kind, name: name, path: path, help: help}
}

// option describes a flag that the code of the command reads, and that sets no field by itself.
func option(kind flagKind, name, help string) flagSpec {
	return flagSpec{kind: kind, name: name, help: help, isOption: true}
}

func (f flagSpec) query() flagSpec {
	f.inQuery = true
	return f
}

// The flags that many commands have.
var (
	limit       = option(intFlag, "limit", "show at most this `many`")
	bodyFile    = option(textFlag, "file", "`file` with the whole request as JSON, or - for standard input")
	description = flag(textFlag, "description", "`text` that says what it is for")
	usableBy    = flag(listFlag, "usable-by", "`who` may use it: user:ID, group:ID or everyone")
)

// secretFlags are the flags that set secrets in an object of the body, or in the body itself.
func secretFlags(path string) []flagSpec {
	return []flagSpec{
		flag(secretFlag, "secret="+path, "`name` of a secret to ask for, or to read from standard input; may be repeated"),
		flag(secretFileFlag, "secret-file="+path, "a secret from a file, as `name=file`; may be repeated"),
	}
}

func (f flagSpec) define(command *cobra.Command) {
	switch flags := command.Flags(); f.kind {
	case textFlag, timeFlag, pastTimeFlag, jsonFlag, fileFlag:
		flags.String(f.name, "", f.help)
	case intFlag:
		flags.Int(f.name, 0, f.help)
	case boolFlag:
		flags.Bool(f.name, false, f.help)
	case listFlag:
		flags.StringSlice(f.name, nil, f.help)
	default:
		flags.StringArray(f.name, nil, f.help)
	}
	if complete := f.completion(); complete != nil {
		// This fails only if the flag is missing, or has a completion function already.
		_ = command.RegisterFlagCompletionFunc(f.name, complete)
	}
}

// value returns the JSON value of a flag that was given. Nil means that the flag's field is removed.
func (inv *invocation) value(f flagSpec) (any, error) {
	text := inv.flagText(f.name)
	switch {
	case f.kind == intFlag:
		return json.Number(text), nil
	case f.kind == boolFlag:
		return inv.flagOn(f.name), nil
	case f.kind == listFlag || f.kind == repeatedFlag:
		return append([]string{}, inv.flagList(f.name)...), nil
	case f.kind == textFlag:
		return text, nil
	case f.kind == fileFlag:
		return inv.fileText(f.name, text)
	case text == "":
		return nil, nil
	case f.kind == timeFlag || f.kind == pastTimeFlag:
		return f.parseTime(text, time.Now())
	case !json.Valid([]byte(text)):
		return nil, unusable("--%s: this is not JSON. Put it in single quotes, so that the shell keeps the double quotes.",
			f.name)
	default:
		return decode([]byte(text)), nil
	}
}

// maxFileField is the largest size of a file whose text becomes one field.
const maxFileField = 1 << 20

// fileText reads the file that a flag names. It refuses an empty file, which the service would take for no file.
func (inv *invocation) fileText(flag, name string) (string, error) {
	text, err := inv.readText(name, maxFileField)
	if err == nil && len(text) == 0 {
		err = unusable("--%s: %s is empty.", flag, name)
	}
	return string(text), err
}

// parseTime reads a time, a date (meaning midnight UTC), or a duration from now such as 12h or 30d.
func (f flagSpec) parseTime(text string, now time.Time) (string, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Format(time.RFC3339), nil
		}
	}
	withoutDays := text
	if days, err := strconv.ParseInt(strings.TrimSuffix(text, "d"), 10, 32); err == nil && strings.HasSuffix(text, "d") {
		withoutDays = fmt.Sprintf("%dh", 24*days)
	}
	duration, err := time.ParseDuration(withoutDays)
	if err != nil {
		return "", unusable("--%s: %q is not a time. Give one like 2027-03-31, 2027-03-31T17:00:00+01:00, 12h or 30d.",
			f.name, text)
	}
	if f.kind == pastTimeFlag {
		duration = -duration.Abs()
	}
	return now.Add(duration).UTC().Format(time.RFC3339), nil
}

// set puts a flag's value into a body.
func (inv *invocation) set(body object, f flagSpec) error {
	switch f.kind {
	case secretFlag, secretFileFlag:
		into := objectAt(body, f.path)
		return inv.eachSecret(f, func(name, value string) error {
			into[name] = value
			return nil
		})
	case pairsFlag:
		into := objectAt(body, f.path)
		return inv.eachPair(f.name, func(name, value string) error {
			into[name] = value
			if value == "" {
				delete(into, name)
			}
			return nil
		})
	default:
		value, err := inv.value(f)
		dot := strings.LastIndex(f.path, ".")
		into := objectAt(body, f.path[:max(dot, 0)])
		name := f.path[dot+1:]
		into[name] = value
		if value == nil {
			delete(into, name)
		}
		return err
	}
}

func (inv *invocation) eachPair(flag string, each func(name, value string) error) error {
	for _, pair := range inv.flagList(flag) {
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

// objectAt returns the nested object at a path with dots, and creates the object if it is missing.
func objectAt(body object, path string) object {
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
