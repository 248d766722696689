package web

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// actions are in the order of how much they can hurt.
var actions = []plan.Action{plan.Delete, plan.Replace, plan.Forget, plan.Update, plan.Create, plan.Import, plan.Move}

var signs = map[plan.Action]string{
	plan.Delete: "−", plan.Replace: "±", plan.Forget: "×", plan.Update: "~", plan.Create: "+", plan.Import: "↓",
	plan.Move: "→",
}

var moduleAddress = regexp.MustCompile(`\bmodule\.[\w-]+\.?`)

// reading is a plan arranged for a reviewer.
type reading struct {
	operation.PlanDetail
	// findings and results are by address.
	findings map[string][]rules.Finding
	results  map[string]protocol.ChangeResult
}

func newReading(detail operation.PlanDetail, results []protocol.ChangeResult) *reading {
	p := &reading{PlanDetail: detail, findings: map[string][]rules.Finding{}, results: map[string]protocol.ChangeResult{}}
	for _, f := range detail.Findings {
		p.findings[f.Address] = append(p.findings[f.Address], f)
	}
	for _, result := range results {
		// A replacement has two results, and the one that did not finish is the news.
		if earlier, twice := p.results[result.Address]; !twice || earlier.Progress == "finished" {
			p.results[result.Address] = result
		}
	}
	return p
}

// named puts the names of Resources in place of their keys.
func (p *reading) named(text string) string {
	return moduleAddress.ReplaceAllStringFunc(plan.WithoutDigests(text), func(address string) string {
		key, dotted := strings.CutSuffix(address, ".")
		switch name := p.Resources[key]; {
		case name == "":
			return address
		case dotted:
			return name + " › "
		default:
			return name
		}
	})
}

// place returns the Resource or top module of an address, and the rest of it.
func (p *reading) place(address string) (group, rest string) {
	key := moduleAddress.FindString(address)
	if key == "" || !strings.HasPrefix(address, key) {
		return "Root module", address
	}
	name := strings.TrimSuffix(key, ".")
	if name == key {
		return name, address
	}
	return cmp.Or(p.Resources[name], name), strings.TrimPrefix(address, key)
}

// tally is the number of changes with one action.
type tally struct {
	action plan.Action
	count  int
	// from and width place it in the bar, in percent.
	from, width string
}

func tallies(s plan.Summary) (all []tally) {
	counts := []int{s.Delete, s.Replace, s.Forget, s.Update, s.Create, s.Import, s.Move}
	total := 0
	for _, count := range counts {
		total += count
	}
	// Each action gets a least width, or one deletion would vanish among 10,000 creations.
	weights, sum, from := make([]float64, len(counts)), 0.0, 0.0
	for i, count := range counts {
		if count > 0 {
			weights[i] = max(float64(count)/float64(total), 0.02)
		}
		sum += weights[i]
	}
	for i, count := range counts {
		if width := 100 * weights[i] / sum; count > 0 {
			all = append(all, tally{actions[i], count, fmt.Sprintf("%.2f%%", from), fmt.Sprintf("%.2f%%", width)})
			from += width
		}
	}
	return all
}

// group is the changes of one Resource on one page.
type group struct {
	name    string
	changes []plan.Change
}

// selection is which changes a reviewer asked for.
type selection struct {
	search, action, resource string
	flagged                  bool
}

// selected returns the changes that match, by Resource, with the most harmful first at both levels.
func (p *reading) selected(s selection) (changes []plan.Change) {
	type ranked struct {
		group string
		rank  int
		*plan.Change
	}
	var matches []ranked
	worst, search := map[string]int{}, strings.ToLower(s.search)
	for i := range p.Changes {
		c := &p.Changes[i]
		name, _ := p.place(c.Address)
		if s.action != "" && s.action != string(c.Action) || s.resource != "" && s.resource != name ||
			s.flagged && len(p.findings[c.Address]) == 0 || !strings.Contains(strings.ToLower(name+" "+c.Address), search) {
			continue
		}
		rank := slices.Index(actions, c.Action) - len(actions)
		if p.results[c.Address].Progress == "failed" {
			rank = -len(actions) - 1
		}
		matches, worst[name] = append(matches, ranked{name, rank, c}), min(worst[name], rank)
	}
	slices.SortStableFunc(matches, func(a, b ranked) int {
		return cmp.Or(worst[a.group]-worst[b.group], strings.Compare(a.group, b.group), a.rank-b.rank)
	})
	return ui.Each(matches, func(m ranked) plan.Change { return *m.Change })
}

func (p *reading) grouped(changes []plan.Change) (groups []group) {
	for _, c := range changes {
		if name, _ := p.place(c.Address); len(groups) == 0 || groups[len(groups)-1].name != name {
			groups = append(groups, group{name: name})
		}
		last := &groups[len(groups)-1]
		last.changes = append(last.changes, c)
	}
	return groups
}

// asAttribute names a root output by the Resource that it comes from.
func (p *reading) asAttribute(o plan.Output) plan.Attribute {
	name := rootmodule.ShownName(o.Name, p.Resources)
	return plan.Attribute{
		Path: name, Action: o.Action, Before: o.Before, After: o.After, Unknown: o.Unknown, Secret: o.Secret,
	}
}
