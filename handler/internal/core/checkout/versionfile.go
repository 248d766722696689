package checkout

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/plangate/plangate/handler/internal/base/textfile"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

const maxVersionRequest = 200

var (
	exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[\w.-]+)?$`)
	minorVersion = regexp.MustCompile(`^v?\d+\.\d+$`)
)

// versionFile is a .opentofu-version or .terraform-version, as tfenv, tofuenv and tenv read them.
type versionFile struct {
	path, engine string
	// request is the first line that is neither empty nor a comment.
	request string
	// fits is nil if the request cannot be understood.
	fits func(version string) bool
}

// versionFiles holds the nearest version file for each engine, looking upwards from the root module. The nearer file
// comes first.
type versionFiles []versionFile

func findVersionFiles(tree *archive.Tree, dir string) versionFiles {
	var found versionFiles
	for inside := true; inside; dir, inside = tfconfig.Join(dir, "..") {
		for _, engine := range engineNames() {
			name := path.Join(dir, "."+engine+"-version")
			data, err := tree.ReadFile(name)
			if _, hasNearer := found.of(engine); err != nil || hasNearer {
				continue
			}
			if request := firstLine(data); request != "" {
				found = append(found, versionFile{path: name, engine: engine, request: request, fits: parseRequest(request)})
			}
		}
	}
	return found
}

func firstLine(data []byte) string {
	if text, err := textfile.Decode(data); err == nil {
		data = text
	}
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if line != "" {
			return line
		}
	}
	return ""
}

func parseRequest(request string) func(version string) bool {
	keyword, pattern, hasPattern := strings.Cut(request, ":")
	switch {
	case len(request) > maxVersionRequest:
		return nil
	case hasPattern && (keyword == "latest" || keyword == "min"):
		matcher, err := regexp.Compile(pattern)
		if err != nil {
			return nil
		}
		return matcher.MatchString
	case exactVersion.MatchString(request):
		return func(v string) bool { return v == strings.TrimPrefix(request, "v") }
	case minorVersion.MatchString(request):
		request = "~> " + request + ".0"
	}
	switch request {
	case "latest", "latest-stable", "latest-pre", "latest-allowed", "min-required":
		return func(string) bool { return true }
	}
	if _, err := version.NewConstraint(request); err != nil {
		return nil
	}
	return func(v string) bool { return tfconfig.AllowsEngine(request, v) }
}

// String says what the file asks for.
func (f versionFile) String() string {
	return fmt.Sprintf("%s asks for %s %.80q", f.path, f.engine, f.request)
}

func (f versionFile) unreadable() string {
	return fmt.Sprintf(`%s, which is not a version. Write one such as 1.11.5, a constraint or "latest".`, f)
}

func (files versionFiles) of(engine string) (versionFile, bool) {
	for _, f := range files {
		if f.engine == engine {
			return f, true
		}
	}
	return versionFile{}, false
}

// soleEngine returns the nearest version file. It returns false if there is none, or if the other engine's file is in
// the same directory.
func (files versionFiles) soleEngine() (versionFile, bool) {
	if len(files) == 0 || len(files) == 2 && path.Dir(files[0].path) == path.Dir(files[1].path) {
		return versionFile{}, false
	}
	return files[0], true
}

// warnings reports where the version files ask for a different engine or version from the given one.
func (files versionFiles) warnings(engine protocol.Engine) []string {
	f, found := files.soleEngine()
	if !found {
		f, found = files.of(engine.Name)
	}
	switch {
	case !found:
		return nil
	case f.fits == nil:
		return []string{f.unreadable()}
	case f.engine != engine.Name || !f.fits(engine.Version):
		return []string{fmt.Sprintf("%s, but the deployment runs %s %s. Change the file or the deployment's engine.",
			f, engine.Name, engine.Version)}
	}
	return nil
}

func engineNames() []string { return []string{protocol.OpenTofu, protocol.Terraform} }
