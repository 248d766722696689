// Package step stores steps. A step is a script that the runner runs before init or after the plan, for the
// environments and deployments that require it.
package step

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// Noun names steps in keys, evidence and messages.
const Noun = "step"

const (
	// MaxRequired is how many steps an environment, or a deployment, can require.
	MaxRequired = 10

	// These limits keep an operation's record small, because it holds the definitions of its steps.
	maxScriptSize = 8 << 10
	maxEnvSize    = 2 << 10

	defaultTimeout = 5 * 60
	maxTimeout     = 60 * 60
)

// Definition is everything that decides what a step does.
type Definition struct {
	When             protocol.Phase    `json:"when" enum:"before_init,after_plan" doc:"Before init, it runs in the root module's directory. After the plan, it runs in a directory that holds only the redacted plan.json."`
	Script           string            `json:"script" maxLength:"8192" doc:"Shell commands, which sh runs until one of them fails. Every member can read them, so they must hold no secret."`
	Env              map[string]string `json:"env,omitempty" maxProperties:"50" doc:"Environment variables that are not secret."`
	Connection       string            `json:"connection,omitempty" doc:"A connection of the kind env, whose variables and secrets the step gets."`
	CloudCredentials bool              `json:"cloud_credentials,omitempty" doc:"Gives the step the credentials that the engine has in its environment."`
	TimeoutSeconds   int               `json:"timeout_seconds,omitempty" minimum:"0" maximum:"3600" doc:"How long it may run; 300 if absent."`
	Level            rules.Level       `json:"level,omitempty" enum:"block,review,advise" doc:"After the plan: the most that one of its findings can do; block if absent."`
}

// Digest identifies the definition in fingerprints.
func (d Definition) Digest() string {
	// Strings and numbers always marshal, and a map does so in key order.
	data, _ := json.Marshal(d) //nolint:errchkjson // See above.
	return archive.Digest(data)
}

// HasCredentials reports whether the step is given anything to sign in with.
func (d Definition) HasCredentials() bool { return d.CloudCredentials || d.Connection != "" }

// Settings holds the fields of a step that an admin sets.
type Settings struct {
	Description string `json:"description,omitempty" maxLength:"1000"`
	Definition
}

// New is a request for a step.
type New struct {
	Name string `json:"name"`
	Settings
}

// Step is a named script.
type Step struct {
	catalog.Meta
	Settings
	Editors []Editor `json:"editors,omitempty" readOnly:"true" doc:"Who has changed what the step does."`
}

// Editor is someone who has changed a step's definition, with the latest edition that they made.
type Editor struct {
	evidence.Actor
	Edition catalog.Edition `json:"edition"`
}

// Pin is a step as one operation runs it.
type Pin struct {
	Name      string          `json:"name"`
	Edition   catalog.Edition `json:"edition"`
	CreatedAt time.Time       `json:"created_at"`
	Definition
	Credential connection.Pin `json:"credential,omitzero" doc:"The version of the connection that the step gets."`
}

// Pin returns the step as an operation would run it now.
func (s Step) Pin() Pin {
	return Pin{Name: s.Name, Edition: s.Edition, CreatedAt: s.CreatedAt, Definition: s.Definition}
}

// GuardrailPrefix starts the name under which findings, reports and waivers know a step. No guardrail's name has a
// colon.
const GuardrailPrefix = "step:"

var (
	// To sh, the carriage return that Windows and browsers put at the end of a line is part of its last word.
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	shShebang = regexp.MustCompile(`^#! *\S*/(env +)?sh\s`)
)

// Complete validates settings, and returns them as they are stored.
func (s Settings) Complete() (Settings, error) {
	var faults problem.Fields
	s.Script = lineEnds.Replace(strings.TrimLeft(s.Script, "\ufeff"))
	s.TimeoutSeconds = cmp.Or(s.TimeoutSeconds, defaultTimeout)
	switch s.When {
	case protocol.BeforeInit:
		if s.Level != "" {
			faults.Add("level", "only a step after the plan has findings; leave this out")
		}
	case protocol.AfterPlan:
		s.Level = cmp.Or(s.Level, rules.Block)
		if !s.Level.Valid() {
			faults.Add("level", "choose block, review or advise")
		}
	default:
		faults.Add("when", "choose before_init or after_plan")
	}
	if strings.TrimSpace(s.Script) == "" || len(s.Script) > maxScriptSize || strings.ContainsRune(s.Script, 0) {
		faults.Add("script", "give shell commands of at most %d KiB; install a longer program on the runner, and call it",
			maxScriptSize>>10)
	}
	// A check that is written for another shell can pass unnoticed: to sh, "if [[ … ]]" is merely false.
	if strings.HasPrefix(s.Script, "#!") && !shShebang.MatchString(s.Script) {
		faults.Add("script", "sh runs it, whatever its #! line says; remove that line if it is written for sh, or "+
			"install it on the runner, and call it")
	}
	if s.TimeoutSeconds < 1 || s.TimeoutSeconds > maxTimeout {
		faults.Add("timeout_seconds", "give a number from 1 to %d", maxTimeout)
	}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		size += len(name) + len(s.Env[name])
		if err := protocol.CheckEnvName(name); err != nil || strings.ContainsRune(s.Env[name], 0) {
			faults.Add("env."+name, "give a variable of the step's own; set one such as PATH or TF_LOG in the script")
		}
	}
	if size > maxEnvSize {
		faults.Add("env", "give at most %d KiB of names and values", maxEnvSize>>10)
	}
	return s, faults.Err()
}

// Required returns the steps of a deployment in the order in which they run: its environment's, and then its own.
func Required(ofEnvironment, own []string) []string {
	isListed := func(name string) bool { return slices.Contains(ofEnvironment, name) }
	return slices.Concat(ofEnvironment, slices.DeleteFunc(slices.Clone(own), isListed))
}

// Dropped returns the steps of one list that a later one lacks.
func Dropped(before, after []string) []string {
	return slices.DeleteFunc(slices.Clone(before), func(name string) bool { return slices.Contains(after, name) })
}

// DigestOf identifies some steps with their order and their definitions. It is empty if there are none.
func DigestOf(steps []Pin) string {
	var text []byte
	for _, s := range steps {
		text = fmt.Appendln(text, s.Name, s.Digest())
	}
	if len(text) == 0 {
		return ""
	}
	return archive.Digest(text)
}
