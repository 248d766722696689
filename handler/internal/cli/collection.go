package cli

import "strings"

// collection describes the usual commands of a noun whose records have names.
type collection struct {
	// path is that of the list, argument the name of one record, and what its kind with an article.
	path, argument, what string
	// shared are the flags of both create and update.
	shared []field
}

func (k collection) one() string { return k.path + "/{" + k.argument + "}" }

func (k collection) list(filters ...field) call {
	return call{
		use: "list", route: "GET " + k.path, short: "List " + strings.ReplaceAll(k.path[1:], "-", " "),
		flags: append(filters, limit),
	}
}

func (k collection) show() call {
	return call{use: "show " + k.argument, route: "GET " + k.one(), short: "Show " + k.what, columns: allFields}
}

func (k collection) create(example string, flags ...field) call {
	return call{
		use: "create " + k.argument, route: "POST " + k.path, short: "Create " + k.what, example: example,
		flags: append(append(flags, k.shared...), wholeBody), fixed: object{"name": argumentValue(k.argument)},
	}
}

func (k collection) update(example string, flags ...field) call {
	return call{
		use: "update " + k.argument, route: "PUT " + k.one(), short: "Change " + k.what, example: example,
		long:  "What no flag names stays as it is. --file replaces everything, and takes what show -o json prints.",
		flags: append(append(flags, k.shared...), wholeBody), edits: k.one(),
	}
}

func (k collection) remove(flags ...field) call {
	return call{use: "delete " + k.argument, route: "DELETE " + k.one(), short: "Delete " + k.what, flags: flags}
}

// argumentValue, in a call's fixed fields, stands for the argument of that name.
type argumentValue string

func (c call) then(next string) call {
	c.next = next
	return c
}

func (c call) amended(amend func(*session, object) error) call {
	c.amend = amend
	return c
}

// test describes the command that tries a record's set-up.
func (k collection) test(short, example string, flags ...field) call {
	return call{
		use: "test " + k.argument, route: "POST " + k.one() + "/test", short: short, example: example, flags: flags,
		show: func(s *session, answer []byte) error {
			for _, step := range elements(lookup(answer, "steps")) {
				look, word := red, "FAILED"
				if isTrue(step, "skipped") {
					look, word = plain, "skipped"
				} else if isTrue(step, "ok") {
					look, word = plain, "ok"
				}
				s.styled(look, "%-8s%s. %s", word, cell(lookup(step, "name")), cell(lookup(step, "message")))
			}
			return nil
		},
		judge: func(answer []byte) error {
			if !isTrue(answer, "ok") {
				return exit(exitFailed, "The test failed.")
			}
			return nil
		},
	}
}
