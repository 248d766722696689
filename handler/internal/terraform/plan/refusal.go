package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const showJSONAdvice = "Run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json` " +
	"(or the same with `tofu`), and use plan.json."

// refuse returns the problem for a file that is not a usable plan. The file is not redacted yet, so the detail must
// never quote a value from it.
func refuse(code, detail string) error {
	return &problem.Error{Kind: problem.Invalid, Code: code, Detail: detail}
}

func tooLarge() error {
	return problem.New(problem.TooLarge, "plan_too_large",
		"the plan is larger than the limit of %d MiB. Split the configuration into smaller root modules.", MaxSize>>20)
}

func cutOff() error {
	return refuse("plan_cut_off", "the plan is cut off: the file ends before its JSON does. "+
		"Check that the command finished and that the whole file was copied. "+showJSONAdvice)
}

// explainDecodeError explains why decoding failed at the offset at, for the value that begins at start. It returns nil
// if the text is only a log line that happens to start with a brace.
func explainDecodeError(text string, start, at int, err error) error {
	switch {
	case errors.Is(err, errTooDeep):
		return refuse("plan_too_deep", fmt.Sprintf(
			"the file nests deeper than the limit of %d levels. Flatten the value, or pass it as a string.", MaxDepth))
	case errors.Is(err, errTooMany):
		return problem.New(problem.TooLarge, "plan_too_large", "the plan holds more than the limit of %d values. "+
			"Split the configuration into smaller root modules.", MaxValues)
	}
	partOfPlan := containsAny(text[start:at],
		`"format_version"`, `"planned_values"`, `"resource_changes"`, `"configuration"`)
	switch {
	case at == len(text) && (partOfPlan || strings.TrimSpace(text[:start]) == ""):
		return cutOff()
	case partOfPlan:
		line, column := strings.Count(text[:at], "\n")+1, at-strings.LastIndexByte(text[:at], '\n')
		return refuse("damaged_plan", fmt.Sprintf("the plan is cut off or damaged: its JSON breaks at line %d, "+
			"column %d. A log may have wrapped its lines or mixed others in. %s", line, column, showJSONAdvice))
	}
	return nil
}

// notAPlan returns a problem that says what the file is instead of a plan. The argument first is the first JSON object
// in the file, or nil.
func notAPlan(text string, first object) error {
	has := func(key string) bool {
		_, ok := first[key]
		return ok
	}
	code, what := "not_a_plan", "this is not a plan in JSON."
	switch {
	case strings.TrimSpace(text) == "":
		code, what = "empty_plan", "the file is empty; the command that was to write it may have failed."
	case has("@level") || has("@message"):
		code, what = "plan_stream", "this is the stream of messages that `plan -json` prints, not the plan."
	case has("encrypted_data"):
		code, what = "binary_plan", "this is an encrypted saved plan or state."
	case has("lineage") || has("serial") && has("version"):
		code, what = "state_file", "this is a state file, not a plan."
	case has("plan_format_version"):
		return refuse(code, "this is HCP Terraform's redacted plan, which is made for display and lacks values that "+
			"guardrails need. Download the run's plan from json-output, not from json-output-redacted.")
	case has("provider_schemas"):
		what = "this is the output of `providers schema`, not a plan."
	case has("valid"):
		what = "this is the output of `validate`, not a plan."
	case has("provider_selections"):
		what = "this is the output of `version`, not a plan."
	case has("function_signatures"):
		what = "this is the output of `metadata functions`, not a plan."
	case isFixture(first):
		what = "this is only a part of a plan: it has no format_version."
	case slices.ContainsFunc(slices.Collect(maps.Values(first)), func(v any) bool { return isPlan(asObject(v)) }):
		return refuse(code, "this JSON is not a plan, but one of its members is, as in the input that HCP Terraform "+
			"gives to policies. Use that member alone, as `jq .plan` prints it.")
	case has("format_version") && (has("values") || len(first) <= 2):
		code, what = "state_file", "this is a state, which `show -json` prints when it is given no plan file."
	case containsAny(text, "will perform the following actions", "No changes.", "Changes to Outputs:", " to add, "):
		code, what = "human_readable_plan", "this is a plan as it is printed for people, not its JSON."
	case first != nil:
		what = "this JSON is not a plan: a plan has format_version and planned_values at its top level."
	}
	return refuse(code, what+" "+showJSONAdvice)
}

func containsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}
