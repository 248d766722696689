// Package cost counts the calls that everyday work makes to the store and to Azure. The counts are exact, because the
// service's clock moves only when a test moves it.
package cost

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/adapter/arm/armtest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/storage/store/storetest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/cloudtest"
)

type object = devtest.Object

// heartbeat is how often runners of `plangate serve` call by default.
const heartbeat = 10 * time.Second

var (
	aPlan    = operation.Request{Kind: protocol.Plan}
	creation = devtest.Creating("a")
	success  = protocol.Result{Outcome: protocol.Succeeded}
)

// world has the environment "live", which needs one approval. Its deployments have a secret input, an Azure connection
// and a state container.
type world struct {
	*devtest.World
	admin, deployer, approver devtest.Person
	cloud                     *cloudtest.Cloud
	account                   *armtest.Account

	mu    sync.Mutex
	calls []store.Call
	// fails, if set, chooses the calls to the store that fail.
	fails func(store.Call) bool
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{cloud: cloudtest.New(t)}
	w.World = devtest.New(t, devtest.Options{
		Store: store.Intercept(storetest.New(t), w.intercept), Transport: w.cloud.Transport(),
	})
	w.admin, w.deployer, w.approver = w.As("admin"), w.As("deployer"), w.As("approver")

	principal := w.cloud.AddPrincipal(cloudtest.Principal{Secret: rand.Text()})
	at := arm.Container{SubscriptionID: principal.SubscriptionID, ResourceGroup: "rg", Account: "state", Name: "tfstate"}
	w.account = armtest.New(at)
	w.cloud.MountResource(at.AccountID(), w.account)
	everyone := []string{"everyone"}
	w.admin.Must("POST /connections", object{
		"name": "cloud", "kind": "azure", "usable_by": everyone, "settings": principal.Settings(),
		"secrets": object{"client_secret": principal.Secret},
	})
	w.admin.Must("POST /state-containers", object{
		"name": "state", "usable_by": everyone, "subscription_id": at.SubscriptionID, "resource_group": at.ResourceGroup,
		"storage_account": at.Account, "container": at.Name,
	})
	w.admin.Must("POST /environments", object{"name": "live", "gates": object{"approvals": 1}})
	w.admin.Publish("note", map[string]string{"main.tf": `variable "password" { sensitive = true }`})
	w.approver.Must("GET /me", nil)
	return w
}

func (w *world) intercept(_ context.Context, call store.Call, do func() error) error {
	w.mu.Lock()
	w.calls = append(w.calls, call)
	fails := w.fails != nil && w.fails(call)
	w.mu.Unlock()
	if fails {
		return errors.New("the store is out of reach")
	}
	return do()
}

func (w *world) setFailing(fails func(store.Call) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fails = fails
}

// cost is how many calls some work has made.
type cost struct{ table, blob, azure int }

func (w *world) measure(work func()) cost {
	azureCalls := func() int { return len(w.cloud.Calls()) + w.cloud.SignIns() }
	w.mu.Lock()
	w.calls = nil
	w.mu.Unlock()
	before := azureCalls()
	work()
	w.mu.Lock()
	defer w.mu.Unlock()
	c := cost{azure: azureCalls() - before}
	for _, call := range w.calls {
		if strings.HasPrefix(call.Name, "table.") {
			c.table++
		} else {
			c.blob++
		}
	}
	return c
}

func liveDefinition() object {
	definition := devtest.Definition("live")
	definition["connections"] = object{"main": object{"connection": "cloud"}}
	definition["state"] = object{"container": "state", "alias": "main"}
	return definition
}

func (w *world) deploy(name string) {
	w.deployer.Deploy(name, liveDefinition(), devtest.Resource("first", "note", object{"password": "a-long-password"}))
}

// planned creates a deployment, and returns its first plan.
func (w *world) planned(name string) operation.Detail {
	w.deploy(name)
	return w.PlayPlan(name, creation)
}

// startWaiting asks for the apply of a plan as soon as its gates allow, and lets it fall asleep.
func (w *world) startWaiting(planned operation.Detail) operation.Detail {
	request := devtest.ApplyOf(planned)
	request.Wait = true
	apply := w.deployer.Start(planned.Deployment, request)
	w.Pass(time.Minute)
	w.Pass(time.Minute)
	require.Equal(w.T, operation.Waiting, w.status(apply))
	return apply
}

func (w *world) status(op operation.Detail) operation.Status { return w.deployer.Reread(op).Status }

// console signs in as the approver, and returns a function that gets the text of a page.
func (w *world) console() func(path string) string {
	jar, err := cookiejar.New(nil)
	require.NoError(w.T, err)
	send := func(method, path, form string) string {
		request, err := http.NewRequestWithContext(w.T.Context(), method, w.URL+path, strings.NewReader(form))
		require.NoError(w.T, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := (&http.Client{Jar: jar}).Do(request)
		require.NoError(w.T, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(w.T, err)
		require.Equal(w.T, http.StatusOK, response.StatusCode, "%s", page)
		return string(page)
	}
	send(http.MethodPost, "/ui/signin", "identity=approver")
	return func(path string) string { return send(http.MethodGet, path, "") }
}
