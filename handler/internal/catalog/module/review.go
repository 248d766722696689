package module

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// Review is what an approver should look at.
type Review struct {
	Since        string   `json:"since,omitempty" doc:"The approved version that this one is compared with; absent for the first."`
	Changes      []Change `json:"changes,omitempty"`
	Breaking     bool     `json:"breaking" doc:"Whether a change can break users of the earlier version."`
	AdmitsBreak  bool     `json:"admits_break" doc:"Whether the version number warns of that."`
	RunsCode     []Code   `json:"runs_code,omitempty"`
	ReadsOutside []string `json:"reads_outside,omitempty" doc:"The files and directories outside its own that it reads, and the places where it computes a path. A run gets the whole commit."`
	Warnings     []string `json:"warnings,omitempty" doc:"What deserves a look, but does not stop an approval."`
}

// Change is one difference between two versions.
type Change struct {
	Kind     string `json:"kind" enum:"input,output,provider,resource_type,code,file"`
	Name     string `json:"name"`
	Action   string `json:"action" enum:"added,removed,changed"`
	Detail   string `json:"detail,omitempty"`
	Breaking bool   `json:"breaking,omitempty"`
}

// compare adds to the review of a version what has changed since an earlier one.
func (r *Review) compare(since, number string, before, after contents) {
	r.Since, r.AdmitsBreak = since, admitsBreak(since, number)
	r.Changes = slices.Concat(
		diff("input", byName(before.Variables, variableName), byName(after.Variables, variableName), judgeInput),
		diff("output", byName(before.Outputs, outputName), byName(after.Outputs, outputName), judgeOutput),
		diff("provider", before.providerSummaries(), after.providerSummaries(), judgeProvider),
		diff("resource_type", setOf(before.ResourceTypes), setOf(after.ResourceTypes), judgeResourceType),
		diff("code", byName(before.RunsCode, codeName), byName(after.RunsCode, codeName), nil),
		diff("file", before.Files, after.Files, judgeFile),
	)
	r.Breaking = slices.ContainsFunc(r.Changes, func(c Change) bool { return c.Breaking })
	if r.Breaking && !r.AdmitsBreak {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"This version can break users of %s, and its number does not say so. Consider a new major version.", since))
	}
}

// verdict gathers what is notable about one change.
type verdict struct {
	notes    []string
	breaking bool
}

func (v *verdict) note(applies, breaking bool, format string, args ...any) {
	if applies {
		v.notes = append(v.notes, fmt.Sprintf(format, args...))
		v.breaking = v.breaking || breaking
	}
}

// diff lists what was added or removed, and what judge has a note on. Judge gets nil for an absent side.
func diff[T any](kind string, before, after map[string]T, judge func(v *verdict, before, after *T)) []Change {
	var changes []Change
	for _, name := range sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))) {
		was, is := lookup(before, name), lookup(after, name)
		var v verdict
		if judge != nil {
			judge(&v, was, is)
		}
		change := Change{Kind: kind, Name: name, Action: "changed", Detail: strings.Join(v.notes, "; "), Breaking: v.breaking}
		switch {
		case was == nil:
			change.Action = "added"
		case is == nil:
			change.Action = "removed"
		case len(v.notes) == 0:
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

func lookup[T any](items map[string]T, name string) *T {
	if item, found := items[name]; found {
		return &item
	}
	return nil
}

func judgeInput(v *verdict, was, is *inputs.Variable) {
	if was == nil || is == nil {
		v.note(is == nil, true, "Resources that set it will be refused")
		v.note(is != nil && is.Required, true, "it is required")
		return
	}
	same, wider := inputs.CompareTypes(was.Type, is.Type)
	v.note(!same && wider, false, "its type has changed, and accepts all that it did")
	v.note(!wider, true, "its type no longer accepts all that it did")
	v.note(is.Required && !was.Required, true, "it is now required")
	v.note(was.Required && !is.Required, false, "it is now optional")
	v.note(was.Default != nil && is.Default != nil && !bytes.Equal(was.Default, is.Default), false,
		"its default was %.200s and is %.200s", was.Default, is.Default)
	v.note(was.Nullable != is.Nullable, is.Required && !is.Nullable, "nullable is now %t", is.Nullable)
	v.note(was.Sensitive != is.Sensitive, false, "sensitive is now %t", is.Sensitive)
	v.note(was.Ephemeral != is.Ephemeral, false, "ephemeral is now %t", is.Ephemeral)
	v.note(!slices.Equal(was.Validations, is.Validations), false, "its validations have changed")
}

func judgeOutput(v *verdict, was, is *tfconfig.Output) {
	v.note(is == nil, true, "Resources that refer to it will be refused")
	if was != nil && is != nil {
		v.note(was.Sensitive != is.Sensitive, false, "sensitive is now %t", is.Sensitive)
		v.note(was.Ephemeral != is.Ephemeral, is.Ephemeral, "ephemeral is now %t", is.Ephemeral)
	}
}

// providerSummary is what a version needs of a provider, with its lock.
type providerSummary struct {
	Provider
	lock tfconfig.Lock
}

// providerSummaries returns the providers that are locked for an engine, by their full source.
func (i Interface) providerSummaries() map[string]providerSummary {
	summaries := map[string]providerSummary{}
	for _, engine := range engineNames() {
		for _, p := range i.Engines[engine].Providers {
			if lock, _ := i.lock(protocol.Engine{Name: engine}, p.Source); len(lock.Hashes) > 0 {
				summaries[p.Source] = providerSummary{Provider: p, lock: lock}
			}
		}
	}
	return summaries
}

func judgeProvider(v *verdict, was, is *providerSummary) {
	if is == nil {
		return
	}
	if was == nil {
		v.note(true, false, "it is locked to %s", is.lock.Version)
		return
	}
	from, to := was.lock.Version, is.lock.Version
	v.note(from != to, false, "it was locked to %s and is locked to %s", from, to)
	v.note(from == to && !slices.Equal(was.lock.Hashes, is.lock.Hashes), false, "its checksums have changed")
	v.note(!slices.Equal(was.Constraints, is.Constraints), demand{constraints: is.Constraints}.refuses(was.lock) &&
		admitsBreak(from, to), "its constraints are now %q", strings.Join(is.Constraints, ", "))
	v.note(!slices.Equal(was.Aliases, is.Aliases), true, "its configuration_aliases are now %v", is.Aliases)
}

func judgeResourceType(v *verdict, was, is *string) {
	v.note(is == nil && !strings.Contains(*was, "."), true, "an upgrade may destroy objects of this type")
}

func judgeFile(v *verdict, was, is *string) {
	v.note(was != nil && is != nil && *was != *is, false, "its content has changed")
}

// warnings returns what may go wrong on a runner although nothing shows that it will.
func (i Interface) warnings(of ResolutionSummary) []string {
	var warnings []string
	summaries := i.providerSummaries()
	for _, source := range slices.Sorted(maps.Keys(summaries)) {
		p := summaries[source]
		if len(p.lock.Hashes) == 1 && of.Runner == "" {
			warnings = append(warnings, fmt.Sprintf("The lock of %s has the checksum of one platform only. If that is "+
				"not the runner's, plans will fail: run `providers lock` with a -platform for each runner.",
				tfconfig.ShortSource(source)))
		}
		if p.Name == "" {
			warnings = append(warnings, fmt.Sprintf("Only a nested module names %s, so a Resource cannot choose its "+
				"alias. To allow that, add it to this module's required_providers.", tfconfig.ShortSource(source)))
		}
	}
	return unique(warnings)
}

func setOf(names []string) map[string]string {
	return byName(names, func(name string) string { return name })
}

func codeName(c Code) string { return c.Name }
