package deployment

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tags"
)

const tagsInput = "tags"

// tags returns the tags that Plangate adds to what a deployment builds. Source is a link to the code.
func (d Definition) tags(source string, hyphenated bool) map[string]string {
	technology, separator := "OpenTofu", " "
	if d.Engine.Name == protocol.Terraform {
		technology = "Terraform"
	}
	if hyphenated {
		separator = "-"
	}
	return map[string]string{
		"environment": d.Environment, "owner": d.Owner, "project": d.Project,
		"IaC" + separator + "Technology": technology, "IaC" + separator + "Source": source,
	}
}

// supplyTags adds Plangate's tags to the decoded inputs of a module that takes a map of tags. The Resource's own tags
// override Plangate's, and Plangate's override the module's default. If the whole input is a reference or a secret, it
// is left alone.
func supplyTags(values map[string]any, version module.Version, supplied map[string]string) {
	if !version.TakesTags() {
		return
	}
	own := values[tagsInput]
	isOwn := own != nil
	if !isOwn {
		declared, _ := version.Variable(tagsInput)
		own, _ = decodeValue(declared.Default)
	}
	given, isMap := own.(map[string]any)
	if _, isReference := given[referenceKey]; isReference || own != nil && !isMap {
		return
	}
	all := make(map[string]any, len(given)+len(supplied))
	maps.Copy(all, given)
	for name, value := range supplied {
		if isOwn && hasTag(given, name) {
			continue
		}
		// Azure treats tag names that differ only in case as the same name, and refuses to have both.
		maps.DeleteFunc(all, func(other string, _ any) bool { return strings.EqualFold(name, other) })
		all[name] = value
	}
	values[tagsInput] = all
}

// hasTag reports whether a tag is set. It ignores letter case, and treats a space and a hyphen as the same.
func hasTag(given map[string]any, name string) bool {
	for other, value := range given {
		if value != nil && strings.EqualFold(strings.ReplaceAll(other, " ", "-"), strings.ReplaceAll(name, " ", "-")) {
			return true
		}
	}
	return false
}

func refuseSpaces(resourceTypes []string) bool {
	return slices.ContainsFunc(resourceTypes, tags.RefusesSpaces)
}

// needsHyphenatedTags reports whether Plangate's tag names get a hyphen in place of their space, which some resource
// types refuse. Names that already have a hyphen keep it. If the code had such types before and has been applied, the
// spaces evidently work, so the tags are not renamed.
func (e *edit) needsHyphenatedTags(already, hadSuchTypes bool, resourceTypes []string) bool {
	return already || refuseSpaces(resourceTypes) && (!hadSuchTypes || e.record.Settled == 0)
}

func (e *edit) resourceNeedsHyphenatedTags(ctx context.Context, old resource, version module.Version) (bool, error) {
	if old.Version == "" {
		return refuseSpaces(version.ResourceTypes), nil
	}
	before, err := e.library.version(ctx, old.Module, old.Version)
	return e.needsHyphenatedTags(old.HyphenatedTags, refuseSpaces(before.ResourceTypes), version.ResourceTypes), err
}
