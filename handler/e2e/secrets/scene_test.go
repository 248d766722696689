// Package secrets tests that secrets are neither shown, nor lost, nor left behind.
package secrets

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

type (
	object = devtest.Object
	files  = map[string]string
)

const tenant = devauth.Tenant

var aPlan = operation.Request{Kind: protocol.Plan}

// scene is a service whose deployment is called "app".
type scene struct {
	*devtest.World
	admin devtest.Person
}

func newScene(t *testing.T, options devtest.Options) scene {
	t.Helper()
	t.Parallel()
	w := devtest.New(t, options)
	return scene{World: w, admin: w.As("admin")}
}

func onEachEngine(t *testing.T, test func(*testing.T, scene)) {
	t.Parallel()
	for _, engine := range devtest.Engines() {
		t.Run(engine, func(t *testing.T) { test(t, newScene(t, devtest.Options{Engine: engine})) })
	}
}

// get returns the responses for some paths as one string.
func (s scene) get(paths ...string) string {
	s.T.Helper()
	var all strings.Builder
	for _, path := range paths {
		all.Write(devtest.Answer[json.RawMessage](s.admin, "GET "+path, nil))
	}
	return all.String()
}

// allResponses returns everything that the API serves about the deployment's operations.
func (s scene) allResponses() string {
	s.T.Helper()
	all := s.get("/deployments/app/outputs", "/deployments/app/evidence", "/deployments/app/operations")
	for _, op := range devtest.Answer[struct{ Items []operation.Detail }](
		s.admin, "GET /deployments/app/operations", nil).Items {
		all += s.get(devtest.At(op))
		if op.Plan != nil {
			all += s.get(devtest.At(op, "plan"))
		}
		if !op.GrantedAt.IsZero() {
			all += s.get(devtest.At(op, "bundle"))
		}
	}
	return all
}

// outputs returns the deployment's outputs as RESOURCE.OUTPUT, each in JSON or as "hidden".
func (s scene) outputs() map[string]string {
	s.T.Helper()
	values := map[string]string{}
	for resource, outputs := range devtest.Answer[operation.Outputs](
		s.admin, "GET /deployments/app/outputs", nil).Resources {
		for name, output := range outputs {
			value := string(output.Value)
			if output.Sensitive {
				value += "hidden"
			}
			values[fmt.Sprint(resource, ".", name)] = value
		}
	}
	return values
}

func (s scene) log(op operation.Detail) string {
	s.T.Helper()
	text, err := os.ReadFile(strings.TrimPrefix(op.Run.URL, "file://"))
	require.NoError(s.T, err)
	return string(text)
}

func with(base object, field string, value any) object {
	base[field] = value
	return base
}
