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

// manifest is the engines' modules.json, which records where each call's module is installed. A call's key is the names
// of the module blocks that lead to it, joined with dots. The engines keep a recorded module as long as its source
// matches the call and its version meets the call's constraint.
type manifest map[string]record

type record struct {
	Key string
	// Source may be spelled as it is in the code. The engines normalise it when they read the file.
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

// These patterns match the lines that both engines print before and after they download a package.
var (
	downloading = regexp.MustCompile(`(?m)Downloading \S+ (\S+) for (\S+)\.\.\.$`)
	downloaded  = regexp.MustCompile(`(?m)^- (\S+) in (\.terraform/modules/.+)$`)
)

// addReported records the packages that a failed get reported as downloaded. A failed get writes no manifest, so its
// output is the only record.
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

// children returns the names of the recorded module calls directly inside a call's module.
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

// removeNested removes the entries of all calls inside a call's module, at any depth.
func removeNested[V any](byCall map[string]V, call string) {
	maps.DeleteFunc(byCall, func(key string, _ V) bool { return strings.HasPrefix(key, call+".") })
}
