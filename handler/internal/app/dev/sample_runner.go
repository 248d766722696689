package dev

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/runner/callback"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

// simulatedModule is a module of the sample tenant. It creates one simulated object, whose attributes are the module's
// inputs.
type simulatedModule struct{ name, description, resourceType string }

var simulatedModules = []simulatedModule{
	{"network", "A virtual network that allows SSH from one range.", "azurerm_virtual_network"},
	{"database", "A PostgreSQL flexible server in a private network.", "azurerm_postgresql_flexible_server"},
	{"storage", "A storage account with no public access.", "azurerm_storage_account"},
}

type attributes = map[string]any

// simulatedKey is generated once, because generating a key takes longer than a whole simulated run.
var simulatedKey = sync.OnceValues(protocol.NewKey)

func isSimulated(handle string) bool {
	return strings.HasPrefix(handle, base64.RawURLEncoding.EncodeToString([]byte(sampleTenant))+".")
}

// withSimulatedRuns returns a launcher that simulates the runs of the sample tenant, and passes all other runs to next.
func withSimulatedRuns(dir string, now func() time.Time, next Launcher) Launcher {
	return func(ctx context.Context, variables []string, log io.Writer) error {
		env := map[string]string{}
		for _, variable := range variables {
			name, value, _ := strings.Cut(variable, "=")
			env[name] = value
		}
		if !isSimulated(env["PLANGATE_HANDLE"]) {
			return next(ctx, variables, log)
		}
		fmt.Fprintln(log, "This run is simulated. No engine runs, and nothing is built.")
		return simulate(ctx, env, dir, now)
	}
}

func simulate(ctx context.Context, env map[string]string, dir string, now func() time.Time) error {
	url, handle := env["PLANGATE_URL"], env["PLANGATE_HANDLE"]
	key, keyErr := simulatedKey()
	tokens, tokenErr := callback.NewGitHubTokens(env["ACTIONS_ID_TOKEN_REQUEST_URL"],
		env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"], url)
	service, err := callback.New(url, handle, tokens)
	if err := errors.Join(keyErr, tokenErr, err); err != nil {
		return err
	}
	claim, err := service.Claim(ctx, env["PLANGATE_NONCE"], key.Public())
	if err != nil {
		return err
	}
	var job protocol.Job
	if err := key.Open(claim.Input, handle, protocol.PurposeInput, now(), &job); err != nil {
		return err
	}
	if !canSimulate(job) {
		return service.Result(ctx, claim.Nonce, protocol.Result{Outcome: protocol.Failed, Error: "The sample's runner " +
			"only makes up plans and applies of the sample's own modules. To run an engine, sign in as admin."})
	}
	result := protocol.Result{Outcome: protocol.Succeeded}
	stateFile := filepath.Join(dir, job.DeploymentID+".json")
	before := map[string]attributes{}
	after := desiredObjects(job)
	if state, err := os.ReadFile(stateFile); err == nil {
		_ = json.Unmarshal(state, &before) // If the state is unreadable, the plan creates everything again.
	}
	document, err := json.Marshal(simulatePlan(job, before, after, &result))
	if err != nil {
		return err
	}
	sum := sha256.Sum256(document)
	answer, err := service.Plan(ctx, claim.Nonce,
		protocol.PlanReport{Plan: document, SavedPlan: hex.EncodeToString(sum[:])})
	if err != nil || answer.Grant == "" {
		return err
	}
	state, err := json.Marshal(after)
	if err := errors.Join(err, os.WriteFile(stateFile, state, 0o600)); err != nil {
		return err
	}
	result.Managed = new(len(after))
	return service.Result(ctx, answer.Nonce, result)
}

func canSimulate(job protocol.Job) bool {
	return job.Kind != protocol.Validate && job.Kind != protocol.Unlock && job.Source == nil &&
		!slices.ContainsFunc(job.Root.Calls, func(call rootmodule.Call) bool { return simulatedType(call.Path) == "" })
}

// simulatedType returns the resource type that a sample module creates, or "" for any other module.
func simulatedType(path string) string {
	for _, m := range simulatedModules {
		if m.name == path {
			return m.resourceType
		}
	}
	return ""
}

// desiredObjects returns, by address, the objects that should exist once the job is applied.
func desiredObjects(job protocol.Job) map[string]attributes {
	objects := map[string]attributes{}
	if job.Destroy {
		return objects
	}
	for _, call := range job.Root.Calls {
		object := attributes{"location": "westeurope"}
		for name, raw := range call.Inputs {
			var value any
			if json.Unmarshal(raw, &value) == nil && value != nil {
				object[name] = value
			}
		}
		for name := range call.Secrets {
			object[name] = "secret of " + fmt.Sprint(object["name"])
		}
		if from, open := object["admin_source"]; open {
			delete(object, "admin_source")
			objects["module."+call.Key+".azurerm_network_security_rule.ssh"] = attributes{
				"access": "Allow", "direction": "Inbound", "protocol": "Tcp",
				"destination_port_range": "22", "source_address_prefix": from,
			}
		}
		objects["module."+call.Key+"."+simulatedType(call.Path)+".this"] = object
	}
	return objects
}

func withID(object attributes, key string) attributes {
	object = maps.Clone(object)
	object["id"] = "/simulated/" + key
	return object
}

// simulatePlan returns a plan in the format of `show -json`, and fills in result with what applying the plan would
// report.
func simulatePlan(job protocol.Job, before, after map[string]attributes, result *protocol.Result) attributes {
	changes := []attributes{}
	all := maps.Clone(before)
	maps.Copy(all, after)
	result.Outputs = map[string]map[string]protocol.Output{}
	for _, address := range slices.Sorted(maps.Keys(all)) {
		old, wanted := before[address], after[address]
		parts := strings.Split(address, ".")
		secrets := attributes{"administrator_password": true}
		change := attributes{"before": old, "after": wanted, "before_sensitive": secrets, "after_sensitive": secrets}
		if old != nil {
			change["before"] = withID(old, parts[1])
		}
		if old != nil && wanted != nil && old["name"] == wanted["name"] {
			change["after"] = withID(wanted, parts[1])
		}
		actions := []string{"update"}
		switch {
		case old == nil:
			actions = []string{"create"}
			change["after_unknown"] = attributes{"id": true}
			change["before_sensitive"] = false
		case wanted == nil:
			actions = []string{"delete"}
			change["after_sensitive"] = false
		case old["name"] != wanted["name"]:
			actions = []string{"delete", "create"}
			change["after_unknown"] = attributes{"id": true}
			change["replace_paths"] = [][]string{{"name"}}
		case reflect.DeepEqual(old, wanted):
			actions = []string{"no-op"}
		}
		change["actions"] = actions
		if actions[0] != "no-op" {
			result.Changes = append(result.Changes,
				protocol.ChangeResult{Address: address, Action: actions[0], Progress: "finished"})
		}
		if wanted != nil {
			result.Outputs[parts[1]] = map[string]protocol.Output{"id": {Value: json.RawMessage(`"simulated"`)}}
		}
		changes = append(changes, attributes{
			"address": address, "module_address": "module." + parts[1], "mode": "managed", "type": parts[2], "name": parts[3],
			"provider_name": "registry.opentofu.org/hashicorp/azurerm", "change": change,
		})
	}
	return attributes{
		"format_version": "1.2", "terraform_version": job.Engine.Version,
		"planned_values": attributes{"root_module": attributes{}}, "resource_changes": changes,
	}
}
