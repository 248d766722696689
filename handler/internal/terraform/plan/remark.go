package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Remark is something other than a change that a reviewer should know about an address.
type Remark struct {
	Address  string
	Sentence string
}

// FailedChecks returns the assertions that failed, such as those of check blocks. The engines apply a plan despite
// them.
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

// ReadsAtApply returns the data sources that are read only during the apply, so that no reviewer can see their results.
// Data sources in check blocks are left out, because they cannot affect the apply.
func (p *Plan) ReadsAtApply() []Remark {
	var remarks []Remark
	inCheck := p.checkDataSources()
	for r := range p.resources("resource_changes") {
		if r.action == readAction && !inCheck[withoutKeys(r.address())] {
			sentence := "reads " + WithoutDigests(r.address()) + " only during the apply" +
				readReasons[asString(r.entry["action_reason"])]
			remarks = append(remarks, Remark{Address: r.address(), Sentence: sentence})
		}
	}
	return sortRemarks(remarks)
}

// Provisioners returns a remark for each provisioner that the apply runs. If the plan came without its [Code], it does
// not show whether a provisioner runs on creation or on destruction, so the remark says "may run".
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
		for _, event := range []struct {
			applies     bool
			list, words string
		}{
			{r.action == Delete || r.order == DeleteThenCreate || r.order == CreateThenDelete, "on_destroy", "deleted"},
			{r.action == Create || r.action == Replace, "on_create", "created"},
		} {
			for _, kind := range asList(member(block, event.list)) {
				if event.applies {
					remarks = append(remarks, Remark{Address: r.address(), Sentence: fmt.Sprintf(
						"%s a %s provisioner when %s is %s", verb, kind, WithoutDigests(r.name()), event.words)})
				}
			}
		}
	}
	return sortRemarks(remarks)
}

// configuredProvisioners lists the provisioners of a plan that came without its [Code], in the same form. It assumes
// that each one runs both on creation and on destruction.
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
