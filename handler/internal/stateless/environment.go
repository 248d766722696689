package stateless

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// environment reads settings and collects the errors in them, so that an operator sees all the errors at once.
type environment struct {
	getenv func(string) string
	faults []error
}

func (e *environment) fault(name, format string, args ...any) {
	e.faults = append(e.faults, fmt.Errorf(name+": "+format, args...))
}

func (e *environment) text(name string) string { return strings.TrimSpace(e.getenv(name)) }

// flag reads a setting that must be "true" or "false". Other values are errors: SpaceBuilder reads "1" as false, and
// nobody should have to guess what it means here.
func (e *environment) flag(name string) bool {
	value := strings.ToLower(e.text(name))
	if value != "" && value != "true" && value != "false" {
		e.fault(name, "it is %q; write true or false", e.text(name))
	}
	return value == "true"
}

func (e *environment) number(name string, fallback, least, most int) int {
	if e.text(name) == "" {
		return fallback
	}
	n, err := strconv.Atoi(e.text(name))
	if err != nil || n < least || n > most {
		e.fault(name, "it is %q; write a whole number from %d to %d", e.text(name), least, most)
		return fallback
	}
	return n
}

func (e *environment) hosts(name string) []string {
	var hosts []string
	if list := strings.ToLower(e.text(name)); list != "" && json.Unmarshal([]byte(list), &hosts) != nil {
		e.fault(name, `write a JSON list of hosts, such as ["example.octopus.app"]`)
	}
	return hosts
}

// entries returns the named variables that are set, as KEY=value entries.
func (e *environment) entries(names ...string) []string {
	var entries []string
	for _, name := range names {
		if value := e.getenv(name); value != "" {
			entries = append(entries, name+"="+value)
		}
	}
	return entries
}
