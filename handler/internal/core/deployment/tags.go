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

// tags returns the tags that Plangate supplies to what is built from the source at a link.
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

// supplyTags adds Plangate's tags to the decoded inputs of a module that takes a map of tags. They fill in what the
// Resource's own tags lack, or else go on top of the module's default. Tags that are wholly a reference or a secret are
// left alone.
func supplyTags(values map[string]any, version module.Version, supplied map[string]string) {
	if !version.TakesTags() {
		return
	}
	own := values[tagsInput]
	typed := own != nil
	if !typed {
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
		if typed && hasTag(given, name) {
			continue
		}
		// Azure takes tag names that differ only in case for the same name, and refuses the pair.
		maps.DeleteFunc(all, func(other string, _ any) bool { return strings.EqualFold(name, other) })
		all[name] = value
	}
	values[tagsInput] = all
}

// hasTag goes by neither letter case nor the choice between a space and a hyphen.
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

// hyphenates reports whether the names of Plangate's tags get a hyphen in place of their space, given whether they have
// one and whether the code had types that need one before. Tags that have been applied are never renamed for nothing.
func (e *edit) hyphenates(already, hadSuchTypes bool, resourceTypes []string) bool {
	return already || refuseSpaces(resourceTypes) && (!hadSuchTypes || e.record.Settled == 0)
}

func (e *edit) hyphenatesResource(ctx context.Context, old resource, version module.Version) (bool, error) {
	if old.Version == "" {
		return refuseSpaces(version.ResourceTypes), nil
	}
	before, err := e.library.version(ctx, old.Module, old.Version)
	return e.hyphenates(old.HyphenatedTags, refuseSpaces(before.ResourceTypes), version.ResourceTypes), err
}
