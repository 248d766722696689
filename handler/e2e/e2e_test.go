// Package e2e tests the whole service through its HTTP API.
package e2e

import (
	"testing"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

type object = devtest.Object

var (
	aPlan    = operation.Request{Kind: protocol.Plan}
	aDestroy = operation.Request{Kind: protocol.Plan, Destroy: true}
	success  = protocol.Result{Outcome: protocol.Succeeded}
)

const operations = "POST /deployments/app/operations"

// noteModule needs no provider.
var noteModule = map[string]string{"main.tf": `
variable "text" {
  type    = any
  default = "none"
}
variable "size" {
  type    = number
  default = 1
}
variable "password" {
  type      = string
  default   = null
  sensitive = true
}
variable "tags" {
  type    = map(string)
  default = { tier = "default" }
}
resource "terraform_data" "this" {
  input = { text = var.text, size = var.size }
}
output "text" { value = terraform_data.this.output.text }
`}

// scene is a world whose runners the test plays, with the deployment "app" in an environment.
type scene struct {
	*devtest.World
	admin, deployer, approver devtest.Person
}

func newScene(t *testing.T, environment string) scene {
	t.Helper()
	t.Parallel()
	return setScene(devtest.New(t, devtest.Options{}), environment)
}

func setScene(w *devtest.World, environment string) scene {
	w.T.Helper()
	s := scene{World: w, admin: w.As("admin"), deployer: w.As("deployer"), approver: w.As("approver")}
	s.admin.Publish("note", noteModule)
	s.deployer.Deploy("app", devtest.Definition(environment), devtest.Resource("first", "note", nil))
	return s
}

// approved returns an approved plan that creates the value "a".
func (s scene) approved() operation.Detail {
	s.T.Helper()
	return s.approver.Approve(s.PlayPlan("app", devtest.Creating("a")))
}

// applying returns an apply that has its grant, with its runner.
func (s scene) applying() (operation.Detail, *devtest.Runner) {
	s.T.Helper()
	op := s.deployer.Start("app", devtest.ApplyOf(s.approved()))
	r := s.NextRunner().Claimed()
	if !r.Submit(devtest.Creating("a")) {
		s.T.Fatal("the apply was not granted: ", s.deployer.Reread(op).Message)
	}
	return op, r
}

func (s scene) edit(by devtest.Person, text string) {
	s.T.Helper()
	by.Must("PUT /deployments/app/resources/first", devtest.Resource("first", "note", object{"text": text}))
}

func (s scene) app() deployment.Deployment {
	s.T.Helper()
	return devtest.Answer[deployment.Deployment](s.deployer, "GET /deployments/app", nil)
}

func (s scene) grant(identity, role, kind, name string) string {
	s.T.Helper()
	grant := object{"principal": "user:" + identity, "role": role, "scope": object{"kind": kind, "name": name}}
	return devtest.Answer[struct{ ID string }](s.admin, "POST /grants", grant).ID
}

func with(base object, field string, value any) object {
	base[field] = value
	return base
}
