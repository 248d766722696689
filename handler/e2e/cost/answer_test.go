package cost

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

func TestARunnerGetsItsAnswerBeforeANotificationIsSent(t *testing.T) {
	t.Parallel()
	answered, notified := make(chan struct{}), make(chan struct{}, 1)
	receiver := roundTripper(func(r *http.Request) (*http.Response, error) {
		select {
		case <-answered:
		case <-r.Context().Done():
			t.Error("the runner had no answer while the notification was being sent")
		}
		notified <- struct{}{}
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: r}, nil
	})
	w := devtest.New(t, devtest.Options{
		Transport: receiver, Settings: map[string]string{"PLANGATE_NOTIFY_HOSTS": "hooks.example.com"},
		FollowUpsInBackground: true,
	})
	admin := w.As("admin")
	admin.Must("POST /environments", object{"name": "live", "gates": object{"approvals": 1}})
	admin.Must("POST /channels", object{
		"name": "team", "kind": "slack", "url": "https://hooks.example.com/a", "events": []string{"approval_needed"},
	})
	admin.Publish("note", map[string]string{"main.tf": `variable "text" { default = "" }`})
	w.As("deployer").Deploy("app", devtest.Definition("live"), devtest.Resource("first", "note", nil))

	assert.Equal(t, operation.Planned, w.PlayPlan("app", creation).Status)
	close(answered)
	select {
	case <-notified:
	case <-time.After(time.Minute):
		t.Error("no notification was sent, although no timer is needed for that")
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
