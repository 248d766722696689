package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const manifestFile = "modules.json"

// manifest is the engines' record of where each call's module is, by the names of the blocks that lead to it. They keep
// a recorded module while its source is the call's and its version meets the call's constraint.
type manifest map[string]record

type record struct {
	Key string
	// Source may be as the code has it. The engines normalise it when they read the file.
	Source  string
	Version string `json:",omitempty"`
	// Dir is relative to the root module.
	Dir string
}

type manifestJSON struct{ Modules []record }

func readManifest(dir string) (manifest, error) {
	data, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err != nil {
		return nil, err
	}
	var file manifestJSON
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("reading the engine's list of modules: %w", err)
	}
	m := manifest{}
	for _, r := range file.Modules {
		m[r.Key] = r
	}
	return m, nil
}

func (m manifest) write(dir string) error {
	m[""] = record{Dir: "."}
	data, err := json.Marshal(manifestJSON{Modules: slices.Collect(maps.Values(m))})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, manifestFile), data, 0o600)
}

// What both engines print before and after they download a package.
var (
	downloading = regexp.MustCompile(`(?m)Downloading \S+ (\S+) for (\S+)\.\.\.$`)
	downloaded  = regexp.MustCompile(`(?m)^- (\S+) in (\.terraform/modules/.+)$`)
)

// addReported records the packages that a failed get has reported as downloaded. It writes no manifest.
func (m manifest) addReported(output string) {
	versions := map[string]string{}
	for _, match := range downloading.FindAllStringSubmatch(output, -1) {
		versions[match[2]] = match[1]
	}
	for _, match := range downloaded.FindAllStringSubmatch(output, -1) {
		if key := match[1]; m[key].Dir == "" {
			m[key] = record{Key: key, Version: versions[key], Dir: match[2]}
		}
	}
}

// children returns the names of the recorded calls that a call's module makes.
func (m manifest) children(call string) (names []string) {
	for key := range m {
		if name, below := strings.CutPrefix(key, childOf(call, "")); below && name != "" && !strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	return names
}

func childOf(call, name string) string {
	if call == "" {
		return name
	}
	return call + "." + name
}

// forgetBelow removes the entries of the calls that a call's module makes, at any depth.
func forgetBelow[V any](byCall map[string]V, call string) {
	maps.DeleteFunc(byCall, func(key string, _ V) bool { return strings.HasPrefix(key, call+".") })
}
