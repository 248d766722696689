package estate

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const networkModule = `
variable "stage" { type = string }
resource "terraform_data" "subnet" { input = "${var.stage}-%s" }
output "subnet_id" { value = terraform_data.subnet.output }
output "stage" { value = var.stage }
`

const applicationModule = `
variable "subnet_id" { type = string }
resource "terraform_data" "server" { input = var.subnet_id }
output "runs_in" { value = terraform_data.server.output }
`

var (
	stages       = []string{"dev", "test", "prod"}
	applications = []string{"shop", "api"}
)

// platform is a network and two applications in each of three environments, with real runners.
type platform struct {
	*estate
	// seen holds the number of each deployment's latest operation that a test has accounted for.
	seen map[string]int
}

func (p platform) createStage(stage, earlier string) {
	definition := func(name, path string, values object) object {
		source := p.source()
		source["path"] = path
		fields := object{"source": source, "variables": values}
		if earlier != "" {
			fields["promote_from"] = name + "-" + earlier
		}
		return fields
	}
	network := "network-" + stage
	p.create(network, stage, definition("network", "network", object{"stage": stage}))
	for _, name := range applications {
		p.create(name+"-"+stage, stage, definition(name, "application", object{"subnet_id": outputOf(network, "subnet_id")}))
	}
	p.update(network, sharedWith("shop-"+stage, "api-"+stage))
}

// rest waits until no run is under way, and returns the operations since the last call by deployment.
func (p platform) rest() map[string][]operation.Detail {
	p.T.Helper()
	for running := p.running(); len(running) > 0; running = p.running() {
		op := p.operation(running[0], cmp.Or(p.get(running[0]).Running, 1))
		ended, err := p.admin.Follow(p.T.Context(), op)
		require.NoError(p.T, err)
		p.admin.Await(op, ended.Status)
	}
	started := map[string][]operation.Detail{}
	for _, d := range devtest.Answer[store.Page[deployment.Summary]](p.admin, "GET /deployments", nil).Items {
		for p.seen[d.Name] < d.Operations {
			p.seen[d.Name]++
			started[d.Name] = append(started[d.Name], p.operation(d.Name, p.seen[d.Name]))
		}
	}
	return started
}

func statuses(operations map[string][]operation.Detail) map[string]string {
	shown := map[string]string{}
	for name, ofOne := range operations {
		for _, op := range ofOne {
			shown[name] = strings.TrimSpace(shown[name] + " " + string(op.Status))
		}
	}
	return shown
}

func (p platform) runsIn(name string) string {
	p.T.Helper()
	outputs := devtest.Answer[operation.Outputs](p.admin, "GET /deployments/"+name+"/outputs", nil)
	return string(outputs.Resources[""]["runs_in"].Value)
}

func TestANetworksChangeReachesEachStagesApplicationsInOrder(t *testing.T) {
	e := newEstate(t, func(o *devtest.Options) { o.Engine = protocol.OpenTofu })
	p := platform{estate: e, seen: map[string]int{}}
	p.repo.Commit(map[string]string{
		"network/main.tf": fmt.Sprintf(networkModule, "old"), "application/main.tf": applicationModule,
	})
	for i, stage := range stages {
		p.setGates(stage, object{"approvals": 0})
		p.createStage(stage, append([]string{""}, stages...)[i])
		for _, name := range append([]string{"network"}, applications...) {
			fresh := operation.Request{Kind: protocol.Apply, Fresh: true}
			p.deployer.Await(p.deployer.Start(name+"-"+stage, fresh), operation.Applied)
		}
	}
	require.Len(t, p.rest(), 9)
	assert.JSONEq(t, `"prod-old"`, p.runsIn("shop-prod"))
	assert.Equal(t, "terraform_data.subnet", find(p.deployer, "search", "subnet")[0].Address)
	p.setGates("prod", object{"approvals": 1})
	p.update("network-test", object{"auto_promote": true})
	p.deployer.Plan("network-test")
	p.rest()

	changed := p.repo.Commit(map[string]string{"network/main.tf": fmt.Sprintf(networkModule, "new")})
	planned := p.deployer.Plan("network-dev")
	assert.Equal(t,
		[]string{"advise: This plan changes `subnet_id`, which 2 deployments use (2 in dev): shop-dev, api-dev."},
		findings(p.deployer, planned, "dependents"))
	p.deployer.Apply(planned, operation.Applied)
	operations := p.rest()
	const done = "planned applied"
	require.Equal(t, map[string]string{
		"network-dev": done, "shop-dev": done, "api-dev": done, "network-test": done, "shop-test": done, "api-test": done,
	}, statuses(operations))
	for later, earlier := range map[string]string{
		"shop-dev": "network-dev", "api-dev": "network-dev", "network-test": "network-dev",
		"shop-test": "network-test", "api-test": "network-test",
	} {
		assert.Equal(t, []int{operations[earlier][1].Number}, sourceOf(operations[later][0]), later)
	}
	assert.JSONEq(t, `"test-new"`, p.runsIn("api-test"))

	planned = p.deployer.Await(p.deployer.Start("network-prod", aPromotion), operation.Planned)
	assert.Equal(t, changed, planned.Commit)
	assert.Equal(t, "The same 1 change as in network-test.", planned.Plan.Comparison.Sentence)
	assert.Equal(t, map[string]string{"network-prod": "planned"}, statuses(p.rest()))
	p.approver.Approve(planned)
	p.deployer.Apply(planned, operation.Applied)
	assert.Equal(t, map[string]string{
		"network-prod": "applied", "shop-prod": "planned waiting", "api-prod": "planned waiting",
	}, statuses(p.rest()))

	p.approver.Approve(p.underReview("shop-prod"))
	p.rest()
	assert.JSONEq(t, `"prod-new"`, p.runsIn("shop-prod"))
	assert.JSONEq(t, `"prod-old"`, p.runsIn("api-prod"), "nobody has approved its plan")
}

// sourceOf returns the applies of other deployments that a plan has taken its values or its version from.
func sourceOf(planned operation.Detail) (applies []int) {
	for _, pinned := range planned.Pins.Outputs {
		applies = append(applies, pinned.Operation)
	}
	if comparison := planned.Plan.Comparison; comparison != nil {
		applies = append(applies, comparison.Operations...)
	}
	return applies
}
