package gates

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
)

// requireWarning checks that a request is refused and changes nothing if the caller asks to stop at warnings. It then
// checks that the same request succeeds without that header.
func (p twoAdmins) requireWarning(by devtest.Person, call string, body any) {
	p.T.Helper()
	careful := by.With("Plangate-Warnings", "stop")
	before := devtest.Answer[object](by, "GET /evidence", nil)
	assert.Contains(p.T, careful.Refused("too_few_approvers", call, body).Detail, "too few approvers", call)
	assert.Equal(p.T, before, devtest.Answer[object](by, "GET /evidence", nil), call)
	by.Must(call, body)
}

func TestAnActThatLeavesTooFewApproversIsWarnedOfFirst(t *testing.T) {
	for name, act := range map[string]func(p twoAdmins){
		"an edit": func(p twoAdmins) {
			p.requireWarning(p.ann, "PUT /deployments/app/resources/first",
				devtest.Resource("first", "note", object{"text": "3"}))
		},
		"an edit by a token": func(p twoAdmins) {
			p.requireWarning(p.serviceIdentity(p.ann), "PUT /deployments/app", with(p.definition(), "owner", "others"))
		},
		"a connection's settings": func(p twoAdmins) {
			p.requireWarning(p.ann, "POST /connections/dns/versions", object{"settings": object{"ZONE": "live"}})
		},
		"adopting a version": func(p twoAdmins) {
			p.ann.Release("note", "1.1.0", p.module(map[string]string{"more.tf": "# More."}))
			p.requireWarning(p.bob, "PUT /deployments/app/resources/first",
				with(devtest.Resource("first", "note", nil), "version", "1.1.0"))
		},
		"asking for a destroy": func(p twoAdmins) {
			p.requireWarning(p.ann, operations, object{"kind": "plan", "destroy": true})
		},
		"more approvals": func(p twoAdmins) {
			p.requireWarning(p.ann, "PUT /environments/live", object{"gates": object{"approvals": 3}})
		},
		"disabling a user": func(p twoAdmins) {
			p.setGates(object{"approvals": 2})
			p.requireWarning(p.ann, "PUT /users/deployer", object{"disabled": true})
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newTwoAdmins(t, object{"approvals": 1})
			p.edit(p.bob.With("Plangate-Warnings", "stop"), "Ann can still approve this")
			act(p)
		})
	}
}

func TestWhatCostsNoApproverIsNotWarnedOf(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	ann := p.ann.With("Plangate-Warnings", "stop")
	p.edit(p.bob, "two")
	ann.Must("POST /connections/dns/versions", object{"secrets": object{"KEY": "the-second-key"}})
	p.approver.Must("GET /me", nil)
	p.edit(ann, "a third person can approve")
	assert.Len(t, p.authorReasons(p.PlayPlan("app", creation)), 2)
}
