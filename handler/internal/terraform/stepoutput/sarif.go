package stepoutput

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// sarifLog has the parts of SARIF 2.1.0 that findings are made from.
type sarifLog struct {
	Version string
	Runs    []struct {
		Tool struct {
			Driver     sarifComponent
			Extensions []sarifComponent
		}
		Invocations []sarifInvocation
		// Results is nil if the tool did not get as far as looking.
		Results []sarifResult
	}
}

type sarifInvocation struct {
	ExecutionSuccessful                                        *bool
	ToolExecutionNotifications, ToolConfigurationNotifications []sarifNotification
}

type sarifNotification struct{ Level string }

// failed follows SARIF, to which a notification of an error means that the results are incomplete.
func (i sarifInvocation) failed() bool {
	isError := func(n sarifNotification) bool { return n.Level == "error" }
	return i.ExecutionSuccessful != nil && !*i.ExecutionSuccessful ||
		slices.ContainsFunc(slices.Concat(i.ToolExecutionNotifications, i.ToolConfigurationNotifications), isError)
}

type sarifComponent struct{ Rules []sarifRule }

type sarifRule struct {
	ID                   string
	ShortDescription     sarifMessage
	DefaultConfiguration struct{ Level string }
}

type sarifMessage struct{ Text string }

type sarifResult struct {
	RuleID       string
	Rule         struct{ ID string }
	RuleIndex    *int
	Kind, Level  string
	Message      sarifMessage
	Suppressions []struct{ Status string }
	Locations    []struct {
		LogicalLocations []struct{ FullyQualifiedName string }
		PhysicalLocation struct {
			ArtifactLocation struct{ URI string }
			Region           struct{ StartLine int }
		}
	}
}

func isSARIF(text []byte) bool {
	var outline struct {
		Schema string `json:"$schema"`
		Runs   []struct{ Tool json.RawMessage }
	}
	_ = json.Unmarshal(text, &outline) // A member of another type stays empty.
	return strings.Contains(outline.Schema, "sarif") || len(outline.Runs) > 0 && outline.Runs[0].Tool != nil
}

// mentionsSARIF reports whether the start of a log's runs is anywhere in a text.
var mentionsSARIF = regexp.MustCompile(`"runs"\s*:\s*\[\s*\{(?s:.*)"(tool|results)"\s*:`).Match

func (o *Output) addSARIF(name string, text []byte) error {
	var log sarifLog
	if json.Unmarshal(text, &log) != nil || log.Version != "2.1.0" || len(log.Runs) == 0 {
		return fmt.Errorf("%s is not a SARIF 2.1.0 log with a run. Have the scanner write that version", name)
	}
	for _, run := range log.Runs {
		if slices.ContainsFunc(run.Invocations, sarifInvocation.failed) {
			return fmt.Errorf("%s says that the scanner did not finish. The run's log may say why", name)
		}
		if run.Results == nil {
			return fmt.Errorf("%s has no list of results, which means that the scanner did not finish", name)
		}
		declared := map[string]sarifRule{}
		for _, component := range append(run.Tool.Extensions, run.Tool.Driver) {
			for _, rule := range component.Rules {
				declared[rule.ID] = rule
			}
		}
		for _, result := range run.Results {
			if result.Kind == "pass" || result.Kind == "notApplicable" {
				continue
			}
			id := cmp.Or(result.RuleID, result.Rule.ID)
			if i := result.RuleIndex; id == "" && i != nil && *i >= 0 && *i < len(run.Tool.Driver.Rules) {
				id = run.Tool.Driver.Rules[*i].ID
			}
			o.Findings = append(o.Findings, o.finding(result, id, declared[id]))
		}
	}
	slices.SortFunc(o.Findings, rules.CompareFindings)
	o.Findings = slices.Compact(o.Findings)
	if len(o.Findings) > MaxFindings {
		return fmt.Errorf("%s brings the step's findings to %d, and the limit is %d. Have the scanner leave out its "+
			"least severe rules", name, len(o.Findings), MaxFindings)
	}
	return nil
}

func (o *Output) finding(result sarifResult, ruleID string, rule sarifRule) rules.Finding {
	message := cmp.Or(result.Message.Text, rule.ShortDescription.Text)
	if ruleID != "" {
		message = ruleID + ": " + message
	}
	finding := rules.Finding{Rule: ruleID, Level: result.level(rule), Message: message}
	for _, location := range result.Locations {
		if place := location.PhysicalLocation; path.Base(place.ArtifactLocation.URI) == PlanFileName {
			finding.Address = cmp.Or(finding.Address, o.plan.addressAt(place.Region.StartLine))
		}
		for _, logical := range location.LogicalLocations {
			finding.Address = cmp.Or(finding.Address, logical.FullyQualifiedName)
		}
	}
	return finding
}

// level follows SARIF's defaults. A level that SARIF does not have blocks.
func (r sarifResult) level(rule sarifRule) rules.Level {
	isAccepted := func(s struct{ Status string }) bool { return s.Status == "" || s.Status == "accepted" }
	if r.Kind == "informational" || slices.ContainsFunc(r.Suppressions, isAccepted) {
		return rules.Advise
	}
	switch cmp.Or(r.Level, rule.DefaultConfiguration.Level, "warning") {
	case "none", "note":
		return rules.Advise
	case "warning":
		return rules.Review
	default:
		return rules.Block
	}
}
