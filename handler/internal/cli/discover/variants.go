package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
	"github.com/plangate/plangate/handler/internal/terraform/tfvars"
)

var (
	backendFile = regexp.MustCompile(`\.(tfbackend|backend|hcl|conf|config|cfg)$`)
	// filler matches a part of a path that says what a file is, and not which environment it is for.
	filler = regexp.MustCompile(`(?i)^_?(envs?|environments?|(tf)?vars|variables|values|terraform|auto|json|azurerm|` +
		`(tf)?backends?|backend[-_]?configs?|hcl|conf|configs?|cfg|subscriptions|workspaces?|workspace[-_]variables|)$`)
	affix       = regexp.MustCompile(`(?i)^(backend|vars|env)([-_]config)?[-_]|[-_](backend|vars)([-_]config)?$`)
	sharedLabel = regexp.MustCompile(`(?i)^(common|shared|globals?|defaults|base|)$`)
	sampleLabel = regexp.MustCompile(`(?i)(^|[-_])(examples?|samples?|templates?)$`)
)

// settingsFile is a variable file or a backend configuration file.
type settingsFile struct {
	path string
	// label is the name of the environment that the file is for, as its path spells it.
	label     string
	isBackend bool
}

// assignFiles gives each root module the variable files and backend configuration files that belong to it.
func (s *search) assignFiles() map[string][]settingsFile {
	assigned, roots := map[string][]settingsFile{}, s.ofKind(root)
	for _, name := range s.files.Names() {
		isVariables := tfconfig.IsVariableFile(name)
		if !isVariables && !backendFile.MatchString(name) {
			continue
		}
		values, err := s.values(name)
		names := slices.Collect(maps.Keys(values))
		hasState := slices.ContainsFunc(names, tfconfig.IsStateSetting)
		namedBackend := hasWord(path.Base(name), "backend") || path.Ext(name) == ".tfbackend"
		if !isVariables && !slices.ContainsFunc(names, namesBlob) && (!namedBackend || err == nil && !hasState) {
			continue
		}
		d, base := s.ownerOf(name, roots)
		relative := strings.TrimPrefix(name, base)
		if examplePath.MatchString(relative) || sampleLabel.MatchString(label(relative)) || d != nil && d.kind != root ||
			d != nil && parent(name) == d.Dir && checkout.IsAutoVariableFile(path.Base(name)) {
			continue
		}
		s.unused[name] = true
		if d == nil {
			continue
		}
		isSetting := func(name string) bool { return tfconfig.IsStateSetting(name) && !d.declares(name) }
		isBackend := !isVariables || namedBackend && (hasState || err != nil) ||
			slices.ContainsFunc(names, isSetting) && !slices.ContainsFunc(names, d.declares)
		if base == d.Dir || isBackend || slices.ContainsFunc(names, d.declares) {
			assigned[d.Dir] = append(assigned[d.Dir], settingsFile{name, label(relative), isBackend})
		}
	}
	return assigned
}

// ownerOf returns the nearest directory with configuration above a file, or the only root module beside it, and the
// directory that holds both. It returns nil if several root modules are as near.
func (s *search) ownerOf(name string, roots []string) (owner *directory, base string) {
	for dir, inside := parent(name), true; inside; dir, inside = tfconfig.Join(dir, "..") {
		if d := s.directories[dir]; d != nil {
			return d, dir
		}
		below := slices.DeleteFunc(slices.Clone(roots), func(r string) bool {
			return dir != "" && !strings.HasPrefix(r, dir+"/")
		})
		if len(below) == 1 {
			return s.directories[below[0]], dir
		}
		if len(below) > 1 {
			break
		}
	}
	return nil, ""
}

// label returns "prod" for paths such as prod.tfvars, env/prod/terraform.tfvars and config/backend-prod.hcl.
func label(relative string) string {
	parts := slices.DeleteFunc(pathParts(relative), filler.MatchString)
	for i, part := range parts {
		parts[i] = affix.ReplaceAllString(part, "")
	}
	return strings.Join(parts, "-")
}

func pathParts(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '.' })
}

func (s *search) values(name string) (map[string]json.RawMessage, error) {
	data, err := s.tree.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	return tfvars.Parse(name, data)
}

// variants returns one candidate for each environment that a root module's files name, or one for the module itself.
func (s *search) variants(d *directory, files []settingsFile) []*candidate {
	shared, byLabel := []settingsFile{}, map[string][]settingsFile{}
	for _, file := range files {
		if sharedLabel.MatchString(file.label) {
			shared = append(shared, file)
		} else {
			key := cmp.Or(slug(file.label), file.label)
			byLabel[key] = append(byLabel[key], file)
		}
	}
	if len(byLabel) == 0 {
		byLabel[""] = nil
	}
	var candidates []*candidate
	mentioned := s.mentionsWorkspace(d, map[*directory]bool{})
	ownBackends := slices.ContainsFunc(files,
		func(f settingsFile) bool { return f.isBackend && !sharedLabel.MatchString(f.label) })
	for _, key := range slices.Sorted(maps.Keys(byLabel)) {
		c, own := s.newCandidate(d, key), byLabel[key]
		for _, file := range slices.Concat(shared, own) {
			switch {
			case !file.isBackend:
				s.addVariableFile(c, file.path)
			case s.mayHoldAnotherKey(d, file.path):
				delete(s.unused, file.path)
				c.block("%s may be a backend file, or its key may be something else. Check which state is this "+
					"deployment's.", file.path)
			default:
				s.addBackendFile(c, file.path)
			}
		}
		backends := slices.DeleteFunc(slices.Clone(own), func(f settingsFile) bool { return !f.isBackend })
		sharedBackends := slices.DeleteFunc(slices.Clone(shared), func(f settingsFile) bool { return !f.isBackend })
		s.checkAgreement(c, backends)
		s.checkAgreement(c, sharedBackends)
		switch {
		case s.workspaces && len(own) > 0 && len(backends) == 0 && (len(byLabel) > 1 || mentioned):
			c.setWorkspace(own[0].label)
			if !slices.Contains(pathParts(own[0].path), own[0].label) {
				c.block("The clone does not say which workspace %s is for. Check source.workspace.", own[0].path)
			}
		case len(backends) == 0 && ownBackends:
			c.block("Other environments of this root module have a backend file, and this one has none. " +
				"Check that it is an environment, and which state it has.")
		case mentioned:
			c.block("The code uses terraform.workspace, and the clone does not say which workspaces exist. " +
				"Give --workspaces if the variable files are named after them, or write one entry for each.")
		}
		candidates = append(candidates, c)
	}
	return candidates
}

func (s *search) addVariableFile(c *candidate, name string) {
	delete(s.unused, name)
	// Rel cannot fail for two absolute paths.
	relative, _ := filepath.Rel("/"+c.root.Dir, "/"+name)
	c.Source.VariableFiles = append(c.Source.VariableFiles, filepath.ToSlash(relative))
}
