package report

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// object is a part of a SARIF 2.1.0 log. Maps are used instead of structs because the log is deeply nested and is never
// read back.
type object = map[string]any

var sarifLevels = map[rules.Level]string{rules.Block: "error", rules.Review: "warning", rules.Advise: "note"}

// failedCheckRule is the SARIF rule for failed assertions. It has a slash, so it cannot be the name of a guardrail.
const failedCheckRule = "terraform/failed-check"

func toSARIF(r Report, source string) object {
	descriptors := []object{}
	for _, g := range r.Guardrails {
		descriptors = append(descriptors, object{
			"id":                   g.Name,
			"shortDescription":     object{"text": "Guardrail " + g.Name},
			"defaultConfiguration": object{"level": cmp.Or(sarifLevels[g.Level], "error")},
			"properties":           object{"version": g.Version},
		})
	}
	uri := sourceURI(source)
	results := []object{}
	for _, finding := range r.Findings {
		results = append(results, sarifResult(finding, uri))
	}
	for _, check := range r.FailedChecks {
		results = append(results, sarifResult(rules.Finding{
			ID: check.Address, Guardrail: failedCheckRule, Level: rules.Advise, Address: check.Address, Message: check.Message,
		}, uri))
	}
	if len(r.FailedChecks) > 0 {
		descriptors = append(descriptors, object{
			"id": failedCheckRule, "shortDescription": object{"text": "An assertion of the code does not hold"},
		})
	}
	notifications := []object{}
	for _, warning := range r.Warnings {
		notifications = append(notifications, object{"level": "warning", "message": sarifMessage(warning)})
	}
	return object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":        object{"driver": object{"name": "Plangate", "rules": descriptors}},
			"invocations": []object{{"executionSuccessful": true, "toolExecutionNotifications": notifications}},
			"results":     results,
			"properties":  object{"verdict": r.Verdict, "summary": r.Summary, "fingerprint": r.Fingerprint},
		}},
	}
}

func sarifResult(f rules.Finding, uri string) object {
	// Code scanning refuses a result that has no file, and a plan does not say where a resource is declared. So every
	// result points at the first line of the plan file.
	location := object{
		"physicalLocation": object{"artifactLocation": object{"uri": uri}, "region": object{"startLine": 1}},
	}
	if f.Address != "" {
		location["logicalLocations"] = []object{{"fullyQualifiedName": f.Address, "kind": "resource"}}
	}
	result := object{
		"ruleId":    f.Guardrail,
		"level":     sarifLevels[f.Level],
		"message":   sarifMessage(withAddress(f)),
		"locations": []object{location},
		// All results are on the same line, so GitHub needs this key to tell its alerts apart.
		"partialFingerprints": object{"primaryLocationLineHash": f.ID},
	}
	if f.Waiver != nil {
		result["suppressions"] = []object{{"kind": "external", "status": "accepted", "justification": f.Waiver.Reason}}
	}
	return result
}

// sarifMessage returns a SARIF message. It breaks up "](", because SARIF turns [text](url) into a link even in plain
// text.
func sarifMessage(text string) object { return object{"text": strings.ReplaceAll(text, "](", "] (")} }

func sourceURI(source string) string {
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(cmp.Or(source, "plan.json")))}
	if filepath.IsAbs(source) {
		uri.Scheme = "file"
		uri.Path = "/" + strings.TrimPrefix(uri.Path, "/")
	}
	return uri.String()
}
