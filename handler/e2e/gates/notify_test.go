package gates

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/catalog/notify"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func failure(why string) protocol.Result {
	return protocol.Result{Outcome: protocol.Failed, Error: why}
}

// inbox receives a notification channel's messages. It is the only host that the service can reach.
type inbox struct {
	mu       sync.Mutex
	down     bool
	received []string
}

func (i *inbox) RoundTrip(r *http.Request) (*http.Response, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	var body struct{ Data notify.Message }
	answer := httptest.NewRecorder()
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil || i.down {
		answer.WriteHeader(http.StatusBadGateway)
	} else {
		i.received = append(i.received, fmt.Sprintf("%s #%d", body.Data.Event, body.Data.Operation))
	}
	return answer.Result(), nil
}

// take returns the messages received since the last call, and sets whether the receiver is down from now on.
func (i *inbox) take(down bool) (received []string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	received = i.received
	i.received = nil
	i.down = down
	return received
}

func TestEachEventIsNotifiedOnce(t *testing.T) {
	t.Parallel()
	box := &inbox{}
	s := setUpScene(t,
		devtest.Options{Transport: box, Settings: map[string]string{"PLANGATE_NOTIFY_HOSTS": "hooks.example"}},
		object{"approvals": 1}).withApp()
	channel := object{
		"name": "ops", "kind": "webhook", "signing_secret": "whsec_" + strings.Repeat("c2VjcmV0", 5),
		"events": []string{"approval_needed", "blocked", "failed", "drifted", "break_glass"},
	}
	s.admin.Refused("invalid_input", "POST /channels", with(channel, "url", "https://other.example/in"))
	s.admin.Must("POST /channels", with(channel, "url", "https://hooks.example/in"))
	expect := func(want ...string) {
		t.Helper()
		s.Pass(time.Minute)
		assert.ElementsMatch(t, want, box.take(false))
	}
	s.deployer.Must("PUT /deployments/app", withDriftChecks(true))
	planned := s.PlayPlan("app", creation)
	s.applyAndWait(planned)
	s.approver.Approve(planned)
	s.play(creation)
	expect("approval_needed #1")

	check := s.checkDrift("x")
	expect("drifted #3", "approval_needed #4")
	s.approver.Approve(check)
	s.admin.Must("PUT /tenant/freeze", object{"reason": "audit"})
	s.play(driftedPlan(t, "x"))
	s.admin.Must("DELETE /tenant/freeze", nil)
	expect("failed #4")

	s.assignRole("deployer", "break-glass")
	s.deployer.Must(operations, object{"kind": "apply", "plan": 4, "break_glass": "The site is down."})
	s.NextRunner().Claimed().Finish(failure("it broke"))
	expect("break_glass #5", "failed #5")

	s.addGuardrail("block")
	box.take(true)
	s.PlayPlan("app", creation)
	assert.Empty(t, box.take(false))
	expect("blocked #6")

	s.setGates(object{"approvals": 1, "plan_gate": true})
	s.deployer.Start("app", aPlan)
	expect("approval_needed #7")

	s.admin.Must("DELETE /guardrails/picky", nil)
	s.deployer.Must("POST "+devtest.At(s.op(7), "cancel"), nil)
	s.setGates(object{"approvals": 1, "plan_minutes": 10})
	s.applyAndWait(s.PlayPlan("app", creation))
	s.edit(s.deployer, "a newer change")
	expect("approval_needed #8")
	s.applyAndWait(s.PlayPlan("app", creation))
	s.Pass(10 * time.Minute)
	expect("approval_needed #10", "failed #11")
}
