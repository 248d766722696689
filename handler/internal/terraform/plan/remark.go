package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Remark is something that a reviewer should know of an address, although it is no change.
type Remark struct {
	Address  string
	Sentence string
}

// FailedChecks returns the assertions that did not hold. They stop no engine.
func (p *Plan) FailedChecks() []Remark {
	var remarks []Remark
	for _, check := range asList(p.doc["checks"]) {
		instances := asList(member(check, "instances"))
		if len(instances) == 0 {
			instances = []any{check}
		}
		for _, instance := range instances {
			verb := map[string]string{"fail": "fails", "error": "could not be evaluated"}[asString(member(instance, "status"))]
			if verb == "" {
				continue
			}
			var messages []string
			for _, problem := range asList(member(instance, "problems")) {
				messages = append(messages, asString(member(problem, "message")))
			}
			address := asString(member(instance, "address", "to_display"))
			sentence := strings.TrimSuffix(address+" "+verb+": "+strings.Join(messages, " "), ": ")
			remarks = append(remarks, Remark{Address: address, Sentence: WithoutDigests(sentence)})
		}
	}
	return sortRemarks(remarks)
}

var readReasons = map[string]string{
	"read_because_config_unknown":     ", because one of its arguments is not known yet",
	"read_because_dependency_pending": ", because it depends on a change",
}

// ReadsAtApply returns the data sources whose results no review can see. Those of check blocks decide nothing.
func (p *Plan) ReadsAtApply() []Remark {
	var remarks []Remark
	inCheck := p.checkData()
	for r := range p.resources("resource_changes") {
		if r.action == read && !inCheck[withoutKeys(r.address())] {
			sentence := "reads " + WithoutDigests(r.address()) + " only during the apply" +
				readReasons[asString(r.entry["action_reason"])]
			remarks = append(remarks, Remark{Address: r.address(), Sentence: sentence})
		}
	}
	return sortRemarks(remarks)
}

// Provisioners returns the objects for which the apply runs provisioners. A plan without its [Code] does not say
// whether one runs on creation or on destruction.
func (p *Plan) Provisioners() []Remark {
	verb, code := "runs", asObject(p.doc[CodeMember])
	if !p.hasCode() {
		verb, code = "may run", p.configuredProvisioners()
	}
	if len(code) == 0 {
		return nil
	}
	var remarks []Remark
	for r := range p.changed("resource_changes") {
		block := code[withoutKeys(r.address())]
		for _, occasion := range []struct {
			applies     bool
			list, words string
		}{
			{r.action == Delete || r.order == DeleteThenCreate || r.order == CreateThenDelete, "on_destroy", "deleted"},
			{r.action == Create || r.action == Replace, "on_create", "created"},
		} {
			for _, kind := range asList(member(block, occasion.list)) {
				if occasion.applies {
					remarks = append(remarks, Remark{Address: r.address(), Sentence: fmt.Sprintf(
						"%s a %s provisioner when %s is %s", verb, kind, WithoutDigests(r.name()), occasion.words)})
				}
			}
		}
	}
	return sortRemarks(remarks)
}

// configuredProvisioners stands in for the code, and takes every provisioner to run on both occasions.
func (p *Plan) configuredProvisioners() object {
	code := object{}
	for address, block := range p.blocks() {
		var kinds []string
		for _, provisioner := range asList(member(block.body, "provisioners")) {
			kinds = append(kinds, asString(member(provisioner, "type")))
		}
		if kinds != nil {
			code[address] = object{"on_create": sortedList(kinds), "on_destroy": sortedList(kinds)}
		}
	}
	return code
}

func sortRemarks(remarks []Remark) []Remark {
	slices.SortStableFunc(remarks, func(a, b Remark) int { return cmp.Compare(a.Address, b.Address) })
	return remarks
}
