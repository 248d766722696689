// Package shape reduces a plan to the kinds of change that it makes, so that the plans of different deployments can be
// compared.
package shape

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Shape is what remains of a plan without its Resource keys, instance keys, values and ids.
type Shape struct {
	Changes  []Change  `json:"changes" nullable:"false" doc:"The most dangerous changes come first."`
	Findings []Finding `json:"findings" nullable:"false" doc:"A vote on the group acknowledges the findings at the review level."`
	Modules  []string  `json:"modules,omitempty" doc:"The modules whose names stand for a Resource's key in these addresses. No command accepts such an address."`
}

// ForPeople returns the shape with a placeholder wherever a module's name stands for a Resource's key, so that nobody
// takes the result for an address.
func (s Shape) ForPeople() Shape {
	mark := func(texts ...*string) {
		for _, text := range texts {
			*text = outermostCall.ReplaceAllStringFunc(*text, func(call string) string {
				before, name, _ := strings.Cut(call, "module.")
				if !slices.Contains(s.Modules, name) {
					return call
				}
				return before + "<Resource of " + name + ">"
			})
		}
	}
	s.Changes, s.Findings = slices.Clone(s.Changes), slices.Clone(s.Findings)
	for i := range s.Changes {
		mark(&s.Changes[i].Address, &s.Changes[i].From)
	}
	for i := range s.Findings {
		mark(&s.Findings[i].Address, &s.Findings[i].Message)
	}
	return s
}

// Change is one kind of change, and how often each member's plan makes it.
type Change struct {
	Action       plan.Action `json:"action" enum:"delete,replace,forget,invoke,update,create,import,move,defer,output"`
	Address      string      `json:"address,omitempty" example:"module.network.azurerm_subnet.this[*]" doc:"With the module's name in place of the Resource's key."`
	Type         string      `json:"type,omitempty"`
	Count        int         `json:"count"`
	Order        plan.Order  `json:"order,omitempty" enum:"delete_then_create,create_then_delete,forget_then_create,create_then_forget"`
	Paths        []string    `json:"paths,omitempty" doc:"The attributes that an update or a replacement changes."`
	RemovedPaths []string    `json:"removed_paths,omitempty" doc:"The paths at which a value is removed."`
	ReplacePaths []string    `json:"replace_paths,omitempty" doc:"The attributes that force the replacement."`
	Imports      bool        `json:"imports,omitempty"`
	From         string      `json:"from,omitempty" doc:"Where the object moves from."`
}

// Finding is a guardrail's finding that every member's plan has.
type Finding struct {
	Guardrail string      `json:"guardrail"`
	Level     rules.Level `json:"level" enum:"block,review,advise"`
	Address   string      `json:"address,omitempty"`
	// Message is part of the shape, because an approver can acknowledge only what they have read.
	Message string `json:"message"`
	Waived  bool   `json:"waived,omitempty"`
}

// These actions stand for what a plan can do besides changing an object.
const (
	invoke     plan.Action = "invoke"
	deferred   plan.Action = "defer"
	outputOnly plan.Action = "output"
)

var (
	dangerousActions = []plan.Action{plan.Delete, plan.Replace, plan.Forget, invoke}
	actions          = slices.Concat(dangerousActions,
		[]plan.Action{plan.Update, plan.Create, plan.Import, plan.Move, deferred, outputOnly})
	levels = []rules.Level{rules.Block, rules.Review, rules.Advise}

	instanceKey = regexp.MustCompile(`\[(\d+|"([^"\\]|\\.)*")\]`)
	listIndex   = regexp.MustCompile(`\[\d+\]`)
	moduleCall  = regexp.MustCompile(`\bmodule\.[\w-]+`)
	// outermostCall matches the first step of an address, with the character before it.
	outermostCall = regexp.MustCompile(`(^|[^.\w])module\.[\w-]+`)
)

// moduleNames holds the name of each Resource's module, by the Resource's key.
type moduleNames map[string]string

// replaceKeys replaces each Resource key in a text with the name of the Resource's module.
func (names moduleNames) replaceKeys(text string) string {
	return moduleCall.ReplaceAllStringFunc(text, func(call string) string {
		key := strings.TrimPrefix(call, "module.")
		return "module." + cmp.Or(names[key], key)
	})
}

func (names moduleNames) generalize(address string) string {
	return names.replaceKeys(instanceKey.ReplaceAllString(address, "[*]"))
}

// Of returns the shape of a plan. modulesByKey holds the name of each Resource's module, by the Resource's key.
func Of(p *plan.Plan, findings []rules.Finding, modulesByKey map[string]string) Shape {
	modules := moduleNames(modulesByKey)
	var changes []Change
	for _, c := range p.Changes() {
		changes = append(changes, modules.change(c))
	}
	for _, i := range p.Invocations() {
		changes = append(changes, Change{Action: invoke, Address: modules.generalize(i.Address), Type: i.Type})
	}
	for _, c := range p.Deferred() {
		changes = append(changes, Change{Action: deferred, Address: modules.generalize(c.Address), Type: c.Type})
	}
	if len(changes) == 0 && p.HasChanges() {
		changes = []Change{{Action: outputOnly}}
	}
	shape := Shape{Changes: mergeEqual(changes), Findings: modules.findings(findings)}
	calls := map[string]bool{}
	for _, call := range moduleCall.FindAllString(fmt.Sprint(shape), -1) {
		calls[call] = true
	}
	shape.Modules = slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(modules))),
		func(name string) bool { return !calls["module."+name] })
	return shape
}

func (names moduleNames) change(c plan.Change) Change {
	shaped := Change{
		Action: c.Action, Address: names.generalize(c.Address), Type: c.Type, Order: c.Order,
		ReplacePaths: pathSet(c.ReplacePaths), Imports: c.ImportID != "", From: names.generalize(c.PreviousAddress),
	}
	// The attributes of a new or deleted object follow from its inputs, and say nothing about the upgrade.
	if c.Action == plan.Update || c.Action == plan.Replace {
		for _, attribute := range c.Attributes {
			shaped.Paths = append(shaped.Paths, attribute.Path)
			if removes(attribute) {
				shaped.RemovedPaths = append(shaped.RemovedPaths, attribute.Path)
			}
		}
		shaped.Paths, shaped.RemovedPaths = pathSet(shaped.Paths), pathSet(shaped.RemovedPaths)
	}
	return shaped
}

// removes reports whether a change removes a value, such as a rule or a key. Adding one has the same path, so the path
// alone does not tell. Inside a block, the engines write a removed attribute as null.
func removes(a plan.Attribute) bool {
	return a.Action == plan.Delete || a.Before != nil && a.After == nil && !a.Unknown
}

func pathSet(paths []string) []string {
	set := map[string]bool{}
	for _, path := range paths {
		set[listIndex.ReplaceAllString(path, "[*]")] = true
	}
	return slices.Sorted(maps.Keys(set))
}

// mergeEqual counts equal changes, and sorts them in an order that does not depend on the plan's order.
func mergeEqual(changes []Change) []Change {
	counted := map[string]Change{}
	for _, c := range changes {
		key := c.kind()
		c.Count = counted[key].Count + 1
		counted[key] = c
	}
	merged := []Change{}
	for _, key := range slices.Sorted(maps.Keys(counted)) {
		merged = append(merged, counted[key])
	}
	return merged
}

func (names moduleNames) findings(findings []rules.Finding) []Finding {
	shaped := make([]Finding, len(findings))
	for i, f := range findings {
		address, message := names.generalize(f.Address), f.Message
		if f.Address != "" {
			message = strings.ReplaceAll(message, f.Address, address)
		}
		shaped[i] = Finding{
			Guardrail: f.Guardrail, Level: f.Level, Address: address, Message: names.replaceKeys(message),
			Waived: f.Waiver != nil,
		}
	}
	slices.SortFunc(shaped, func(a, b Finding) int {
		if a.Level != b.Level {
			return slices.Index(levels, a.Level) - slices.Index(levels, b.Level)
		}
		return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
	})
	return slices.Compact(shaped)
}

// kind is the same for changes that differ only in their count. It sorts the most dangerous first.
func (c Change) kind() string {
	c.Count = 0
	return fmt.Sprintf("%02d %#v", slices.Index(actions, c.Action), c)
}

// IsDangerous reports whether the plan deletes, replaces, forgets or runs something.
func (s Shape) IsDangerous() bool {
	return len(s.Changes) > 0 && slices.Contains(dangerousActions, s.Changes[0].Action)
}

// Without returns the changes of a shape that the others do not have, or have less often.
func (s Shape) Without(others ...Shape) (rest Shape) {
	counts := map[string]int{}
	for _, other := range others {
		for _, c := range other.Changes {
			counts[c.kind()] += c.Count
		}
	}
	for _, c := range s.Changes {
		c.Count -= counts[c.kind()]
		if c.Count > 0 {
			rest.Changes = append(rest.Changes, c)
		}
	}
	return rest
}

// Count returns the number of changes.
func (s Shape) Count() (count int) {
	for _, c := range s.Changes {
		count += c.Count
	}
	return count
}
