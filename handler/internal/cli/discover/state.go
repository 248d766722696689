package discover

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// backendSettings returns the settings in a backend configuration file that say where a state is. The others can be
// secrets, so they are dropped.
func (s *search) backendSettings(name string) (map[string]string, error) {
	values, err := s.values(name)
	settings := map[string]string{}
	for setting, value := range values {
		if tfconfig.IsStateSetting(setting) {
			var text string
			// A value that is not text stays empty, and so counts as unknown.
			_ = json.Unmarshal(value, &text)
			settings[setting] = text
		}
	}
	return settings, err
}

// namesBlob reports whether a backend's setting says where a blob is. The others, such as path, are in all kinds of
// file.
func namesBlob(setting string) bool {
	return slices.Contains([]string{"key", "container_name", "storage_account_name", "bucket"}, setting)
}

// mayHoldAnotherKey reports whether nothing but a setting named key suggests that a file says where a state is. Such a
// key can be a secret.
func (s *search) mayHoldAnotherKey(d *directory, name string) bool {
	// addBackendFile reports the error.
	settings, _ := s.backendSettings(name)
	key, hasKey := settings["key"]
	namedBackend := strings.Contains(strings.ToLower(strings.TrimPrefix(name, d.Dir)), "backend")
	mayBeVariable := tfconfig.IsVariableFile(name) && d.declares("key")
	return hasKey && len(settings) == 1 && !strings.Contains(key, "state") && (!namedBackend || mayBeVariable)
}

func (s *search) addBackendFile(c *candidate, name string) {
	delete(s.unused, name)
	settings, err := s.backendSettings(name)
	if err != nil {
		c.block("%v", err)
	}
	maps.Copy(c.backend, settings)
}

// checkAgreement blocks a candidate if files whose order nothing gives set one setting differently.
func (s *search) checkAgreement(c *candidate, files []settingsFile) {
	type source struct{ path, value string }
	seen := map[string]source{}
	for _, file := range files {
		// addBackendFile reports the error.
		settings, _ := s.backendSettings(file.path)
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			if earlier, has := seen[name]; has && earlier.value != settings[name] {
				c.block("%s and %s set %s differently. Check which state is this deployment's.", earlier.path, file.path, name)
			}
			seen[name] = source{file.path, settings[name]}
		}
	}
}

// settleState fills in the existing state, or blocks the candidate.
func (s *search) settleState(c *candidate) {
	const thenAdopt = "into a state container, and set state.container and state.key."
	switch backend := c.root.Backend; {
	case s.has(c.root.Dir, "terraform.tfstate") || s.has(c.root.Dir, "terraform.tfstate.d"):
		c.block("A local state is beside the code. Move it " + thenAdopt)
	case backend == nil && c.root.broken:
		c.block("The state is not known until all the code can be read.")
	case backend == nil || backend.Type == "local":
		c.block("The code names no remote state. If there is a state, copy it " + thenAdopt)
	case backend.Type == "cloud" || backend.Type == "remote":
		c.block("The state is in HCP Terraform or Terraform Enterprise (%s). For each workspace, copy its variables, "+
			"copy its state "+thenAdopt, backend.At)
	case backend.Type != "azurerm":
		c.block("The state is in a backend of the type %s (%s). Copy it "+thenAdopt, backend.Type, backend.At)
	default:
		s.settleKey(c)
		s.settleContainer(c)
	}
}

// placeholder matches what a pipeline would replace before the engine reads it, such as __key__ or #{key}#.
var placeholder = regexp.MustCompile(`(?i)__.+__|@@|[$#%{}<>]|^(todo|tbd|placeholder|(change|replace)[-_ ]?me)$`)

// setting returns a backend's setting, or "" if it is not known.
func (c *candidate) setting(name string) string {
	if placeholder.MatchString(c.backend[name]) {
		return ""
	}
	return c.backend[name]
}

func (s *search) settleKey(c *candidate) {
	key := c.setting("key")
	var faults problem.Fields
	state.CheckAdoptedKey("key", "", key, &faults)
	switch {
	case key == "":
		c.block("The clone does not give the state's key as plain text (%s). Set state.key to what your pipeline "+
			"passes to init.", c.root.Backend.At)
	case len(faults) > 0:
		c.block("Plangate cannot adopt a state with the key %q. Copy the blob to another name, and set state.key.", key)
	default:
		c.State.Key = key
	}
}

func (s *search) settleContainer(c *candidate) {
	account, container := c.setting("storage_account_name"), c.setting("container_name")
	if account == "" || container == "" {
		// A word with a slash is a location, and says nothing about a deployment whose location is unknown.
		byWord := maps.Clone(s.storage)
		maps.DeleteFunc(byWord, func(word, _ string) bool { return strings.Contains(word, "/") })
		if names := byWord.pick(c.label, c.root.Dir); len(names) == 1 {
			c.State.Container = names[0]
			s.checkContainer(c, account, container)
		} else {
			c.block("The clone does not give the state's account and container (%s). Register and protect that "+
				"container, and give --state-container [WORD=]NAME.", c.root.Backend.At)
		}
		return
	}
	c.location = account + "/" + container
	c.State.Container = s.storage[strings.ToLower(c.location)]
	if c.State.Container == "" {
		c.need("Register and protect the container %s, and give --state-container %[1]s=NAME.", c.location)
	}
}

// checkContainer blocks a candidate whose container, as a flag locates it, contradicts the part that the clone gives.
func (s *search) checkContainer(c *candidate, account, container string) {
	for _, location := range slices.Sorted(maps.Keys(s.storage)) {
		itsAccount, itsContainer, isLocation := strings.Cut(location, "/")
		named := cmp.Or(account, itsAccount) + "/" + cmp.Or(container, itsContainer)
		if isLocation && s.storage[location] == c.State.Container && !strings.EqualFold(named, location) {
			c.block("The container %s is %s, and the code names another. Give --state-container WORD=NAME.",
				c.State.Container, location)
		}
	}
}

// blob says where the candidate's state is, or returns "" if that is not known.
func (c *candidate) blob() string {
	container := cmp.Or(c.location, c.State.Container)
	if container == "" || c.State.Key == "" {
		return ""
	}
	if c.Source.Workspace != "" {
		return container + "/" + c.State.Key + "env:" + c.Source.Workspace
	}
	return container + "/" + c.State.Key
}

// blockSharedStates blocks the candidates that would use the same state, since at most one of them can be right.
func blockSharedStates(candidates []*candidate) {
	users := map[[3]string][]*candidate{}
	for _, c := range candidates {
		if c.blob() != "" {
			at := [3]string{cmp.Or(c.State.Container, c.location), c.State.Key, c.Source.Workspace}
			users[at] = append(users[at], c)
		}
	}
	for _, sharing := range users {
		if len(sharing) == 1 {
			continue
		}
		for _, c := range sharing {
			c.block("%d deployments would share this state. Give --workspaces if their variable files are named after "+
				"workspaces, or set each one's state.key.", len(sharing))
		}
	}
}
