package plan

import (
	"fmt"
	"regexp"
	"strings"
)

// printable matches format versions and action lists. Only those are quoted in an error, because any other text could
// be a secret.
var printable = regexp.MustCompile(`^([0-9.]{1,8}|\[("[a-z-]{1,12}",?){0,4}\])$`)

// validate refuses a plan that failed, that has an unknown format, or in which the guardrails could miss a change.
func validate(doc object) error {
	version := asString(doc["format_version"])
	major, _, _ := strings.Cut(version, ".")
	if major != "0" && major != "1" && !isFixture(doc) {
		return refuse("unknown_plan_format", fmt.Sprintf("the plan's format_version is %s, and Plangate reads 0.x "+
			"and 1.x. Upgrade Plangate, or plan with an earlier Terraform or OpenTofu.", quoteIfSafe(version)))
	}
	if errored := doc["errored"]; errored != nil && errored != false {
		return refuse("plan_errored", "planning failed, so this plan is incomplete and cannot be applied. "+
			"Fix the errors that the plan command printed. "+showJSONAdvice)
	}
	for _, list := range []struct {
		name  string
		check func(where string, entry any) error
	}{
		{"resource_changes", validateResource},
		{"resource_drift", validateResource},
		{"deferred_changes", func(where string, entry any) error {
			return validateResource(where+".resource_change", member(entry, "resource_change"))
		}},
		{"action_invocations", validateAddress},
	} {
		if doc[list.name] != nil && asList(doc[list.name]) == nil {
			return wrongType(list.name, "a list")
		}
		for i, entry := range asList(doc[list.name]) {
			if err := list.check(fmt.Sprintf("%s[%d]", list.name, i), entry); err != nil {
				return err
			}
		}
	}
	if err := validateOutputs(doc["output_changes"]); err != nil {
		return err
	}
	return validatePlannedValues(doc)
}

// validatePlannedValues refuses a plan from which someone has removed changes. The engines derive planned_values from
// the changes, so every managed resource there has an entry in resource_changes, even if only a no-op. The summary and
// most rules read only resource_changes, and would miss a resource that has none.
func validatePlannedValues(doc object) error {
	name := func(entry object) string { return asString(member(withAddress(entry), "address")) }
	if doc["format_version"] == "0.1" {
		// In planned_values, Terraform 0.12 left the module and the key out of an address.
		name = func(entry object) string { return asString(entry["type"]) + "." + asString(entry["name"]) }
	}
	changes := asList(doc["resource_changes"])
	listed := make(map[string]bool, len(changes))
	for _, entry := range changes {
		if r := newResource(entry); r.action != Delete {
			listed[name(r.entry)] = true
		}
	}
	for _, entry := range asList(doc["deferred_changes"]) {
		listed[name(asObject(member(entry, "resource_change")))] = true
	}
	var err error
	eachResource(member(doc, "planned_values", "root_module"), func(entry object) {
		managed := entry["type"] != nil && entry["mode"] != "data" && entry["mode"] != "ephemeral"
		if err == nil && managed && !listed[name(entry)] {
			err = refuse("damaged_plan", fmt.Sprintf("the plan is incomplete: planned_values has a resource (%s) "+
				"that resource_changes lacks, so no guardrail would see its change. Do not filter the plan. %s",
				truncate(withoutKeys(name(entry))), showJSONAdvice))
		}
	})
	return err
}

func validateAddress(where string, entry any) error {
	if asString(member(entry, "address")) == "" {
		return wrongType(where, "an object with an address")
	}
	return nil
}

func validateResource(where string, entry any) error {
	if err := validateAddress(where, entry); err != nil {
		return err
	}
	change := asObject(member(entry, "change"))
	for _, side := range []string{"before", "after"} {
		if change[side] != nil && asObject(change[side]) == nil {
			return wrongType(where+".change."+side, "an object or null")
		}
	}
	if _, known := parseActions(change["actions"]); !known {
		return unknownActions(withoutKeys(asString(member(entry, "address"))), change["actions"])
	}
	return nil
}

func validateOutputs(outputs any) error {
	if outputs != nil && asObject(outputs) == nil {
		return wrongType("output_changes", "an object")
	}
	for _, name := range sortedKeys(asObject(outputs)) {
		actions := member(outputs, name, "actions")
		if _, known := parseActions(actions); !known {
			return unknownActions(outputAddress(name), actions)
		}
	}
	return nil
}

func wrongType(where, want string) error {
	return refuse("damaged_plan", fmt.Sprintf("the plan is damaged: %s must be %s. %s", where, want, showJSONAdvice))
}

func unknownActions(address string, actions any) error {
	if asList(actions) == nil {
		return wrongType("the actions of "+truncate(address), "a list")
	}
	return refuse("unknown_plan_action", fmt.Sprintf("the action list of %s is %s, which Plangate does not know and "+
		"so cannot evaluate. Upgrade Plangate, or plan with an earlier Terraform or OpenTofu.",
		truncate(address), quoteIfSafe(string(appendJSON(nil, actions)))))
}

func quoteIfSafe(text string) string {
	if printable.MatchString(text) {
		return text
	}
	return "something else"
}
