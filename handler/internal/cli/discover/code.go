package discover

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// maxFaults is how many faults are listed for one deployment.
const maxFaults = 3

// settleCode chooses the engine, and checks the code and the variables as the service will.
func (s *search) settleCode(c *candidate) error {
	local := checkout.Local{Tree: s.tree}
	choice, err := local.ChooseEngine(c.root.Dir, c.pin, atlantisFile, s.engines)
	if err != nil {
		return err
	}
	c.Engine = choice.Engine
	switch {
	case choice.Impossible != "":
		c.block("%s", choice.Impossible)
	case choice.Reviewed:
	case c.Engine.Version != "":
		c.need("Have an admin list %s %s, and give --engine %[1]s=%[2]s.", c.Engine.Name, c.Engine.Version)
	default:
		c.need("Have an admin list the engine that you use, and give --engine NAME=VERSION%s.", choice.Asked)
	}
	engine := protocol.Engine{Name: cmp.Or(c.Engine.Name, protocol.OpenTofu), Version: c.Engine.Version}
	variableFiles, faults, err := local.Inspect(c.Source.Spec, engine)
	if err != nil {
		return err
	}
	s.checkBackendIsRead(c, engine.Name)
	// The service would advise committing the directory that such a call names.
	for _, call := range c.blockCallsIntoCache() {
		faults = slices.DeleteFunc(faults, func(f checkout.Fault) bool { return strings.HasPrefix(f.String(), call.At+":") })
	}
	for _, fault := range faults[:min(len(faults), maxFaults)] {
		c.block("%s", fault)
	}
	if len(faults) > maxFaults {
		c.block("The code has more faults than these.")
	}
	if len(faults) == 0 {
		s.checkVariables(c, variableFiles)
	}
	return nil
}

// checkBackendIsRead blocks a candidate whose state was taken from a file that only the other engine reads.
func (s *search) checkBackendIsRead(c *candidate, engine string) {
	// A module that cannot be read is reported as a fault.
	module, _, _ := tfconfig.Read(s.tree, c.root.Dir, engine)
	if backend := c.root.Backend; backend != nil && (module.Backend == nil || module.Backend.At != backend.At) {
		c.block("The state is named at %s, which %s does not read. Check the engine and the state.", backend.At, engine)
	}
}

// cachedModule captures the call whose package the engine has downloaded, and a directory in that package.
var cachedModule = regexp.MustCompile(`^\.terraform/modules/([^/]+)/(.+)`)

// blockCallsIntoCache returns the calls that reach into what the engine has downloaded for another call.
func (c *candidate) blockCallsIntoCache() (calls []tfconfig.Call) {
	example := ""
	for _, call := range c.root.Calls {
		if dir, isLocal := call.Local(); isLocal && archive.InWorkingDirectory(dir) {
			calls = append(calls, call)
			if example == "" {
				example = c.root.replacementFor(call.At, dir)
			}
		}
	}
	if len(calls) > 0 {
		c.block("The code calls %s by a path into .terraform, which Plangate does not support. Give each its own git or "+
			"registry address, and keep its name, so that its resources stay. %sThen run discover again.",
			wording.Count(len(calls), "module"), example)
	}
	return calls
}

// replacementFor returns a sentence with the git address of a directory in the engine's cache, or "" if it has none.
func (d *directory) replacementFor(at, dir string) string {
	parts := cachedModule.FindStringSubmatch(path.Clean(dir))
	for _, call := range d.Calls {
		if _, _, subdir, isGit := call.Git(); parts != nil && call.Name == parts[1] && isGit && subdir == "" {
			address, query, _ := strings.Cut(call.PublicSource(), "?")
			return fmt.Sprintf("At %s, write source = %q. ", at, strings.TrimSuffix(address+"//"+parts[2]+"?"+query, "?"))
		}
	}
	return ""
}

func (s *search) checkVariables(c *candidate, files []string) {
	given := append([]string{deployment.TagsVariable}, c.passed...)
	for _, name := range files {
		values, err := s.values(name)
		if err != nil {
			c.need("%v", err)
			return
		}
		given = slices.AppendSeq(given, maps.Keys(values))
	}
	var missing []string
	for _, v := range c.root.Variables {
		switch {
		case !v.Required || slices.Contains(given, v.Name):
		case v.Sensitive || v.Ephemeral:
			missing = append(missing, v.Name+" (secret)")
		default:
			missing = append(missing, v.Name)
		}
	}
	if len(missing) > 0 {
		c.need("These variables have no value: %s.", strings.Join(missing, ", "))
	}
}
