package checkout

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/terraform/archive"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

// versionInText finds a version in a constraint or a regular expression.
var versionInText = regexp.MustCompile(`(\d{1,6})(?:\\?\.(\d{1,6}))?(?:\\?\.(\d{1,6}))?`)

// ChooseEngine returns the engine that a root module asks for, among those reviewed, which are in order of preference.
// The name may be empty. If none fits, the problem is in the field "engine" and says which to add.
func (s *Service) ChooseEngine(
	ctx context.Context, tenant string, spec Spec, commit, name string, reviewed []protocol.Engine,
) (protocol.Engine, error) {
	c, err := s.read(ctx, tenant, spec, commit)
	if err != nil {
		return protocol.Engine{}, err
	}
	w, err := readWishes(c.tree, spec.Clean().Path, name)
	if err != nil {
		return protocol.Engine{}, err
	}
	return w.choose(reviewed)
}

// wishes is what a root module says about its engine.
type wishes struct {
	// name is empty if either engine will do. Its reason is empty unless the lock or the code gave it.
	name, reason string
	files        versionFiles
	needs        map[string]tfconfig.EngineNeeds
}

func readWishes(tree *archive.Tree, dir, name string) (wishes, error) {
	w := wishes{name: name, files: findVersionFiles(tree, dir), needs: map[string]tfconfig.EngineNeeds{}}
	surveys := map[string]tfconfig.Survey{}
	for _, engine := range engineNames() {
		survey, err := tfconfig.TakeSurvey(tree, dir, protocol.Engine{Name: engine})
		if err != nil {
			return wishes{}, err
		}
		surveys[engine], w.needs[engine] = survey, survey.EngineNeeds()
	}
	// The lock's faults are the checkout's to report.
	locks, _, err := tfconfig.ReadLocks(tree, dir)
	if err != nil || name != "" {
		return w, err
	}
	if file, found := w.files.soleEngine(); found {
		w.name = file.engine
	} else if where := onlyForOpenTofu(surveys[protocol.OpenTofu], surveys[protocol.Terraform]); where != "" {
		w.name, w.reason = protocol.OpenTofu, "only opentofu can read "+where
	} else if locked := lockedEngine(locks); locked != "" {
		w.name, w.reason = locked, path.Join(dir, tfconfig.LockFile)+" was made by "+locked
	}
	return w, nil
}

// onlyForOpenTofu names some code that Terraform would miss or refuse, or returns "".
func onlyForOpenTofu(tofu, terraform tfconfig.Survey) string {
	if terraform.EngineNeeds().Unsupported != "" {
		return "the language block"
	}
	shared := map[string]bool{}
	for _, m := range terraform.Modules {
		for _, name := range m.Files {
			shared[name] = true
		}
		if i := slices.IndexFunc(m.RootBlocks, func(b tfconfig.Block) bool { return b.Type == "encryption" }); i >= 0 {
			return "the encryption block at " + m.RootBlocks[i].At
		}
		for _, config := range m.ProviderConfigs {
			if slices.Contains(config.Arguments, "for_each") {
				return "the for_each of the provider " + config.Name
			}
		}
	}
	twin := strings.NewReplacer(".tofu", ".tf")
	for _, m := range tofu.Modules {
		for _, name := range m.Files {
			if dir, base := path.Split(name); !shared[name] && !shared[dir+twin.Replace(base)] {
				return name
			}
		}
	}
	return ""
}

// lockedEngine returns the engine whose registry the locks name, or "" for both or neither.
func lockedEngine(locks []tfconfig.Lock) string {
	names := slices.DeleteFunc(engineNames(), func(name string) bool {
		prefix := protocol.Engine{Name: name}.Registry() + "/"
		return !slices.ContainsFunc(locks, func(l tfconfig.Lock) bool { return strings.HasPrefix(l.Source, prefix) })
	})
	if len(names) != 1 {
		return ""
	}
	return names[0]
}

func (w wishes) choose(reviewed []protocol.Engine) (protocol.Engine, error) {
	var faults problem.Fields
	for _, f := range w.files {
		if f.fits == nil && w.allowsName(f.engine) {
			faults.Add("engine", "%s Or name the engine and its version.", f.unreadable())
			return protocol.Engine{}, faults.Err()
		}
	}
	fitting := slices.DeleteFunc(slices.Clone(reviewed), func(e protocol.Engine) bool { return !w.fits(e) })
	if len(fitting) == 0 {
		faults.Add("engine", "no reviewed engine fits%s. %s", w.describe(), w.advice(reviewed))
		return protocol.Engine{}, faults.Err()
	}
	first := fitting[0]
	fitting = slices.DeleteFunc(fitting, func(e protocol.Engine) bool { return e.Name != first.Name })
	switch file, _ := w.files.of(first.Name); {
	case strings.HasPrefix(file.request, "latest"):
		return slices.MaxFunc(fitting, byVersion), nil
	case strings.HasPrefix(file.request, "min"):
		return slices.MinFunc(fitting, byVersion), nil
	}
	return first, nil
}

func (w wishes) allowsName(name string) bool { return w.name == "" || w.name == name }

func (w wishes) fits(engine protocol.Engine) bool {
	file, hasFile := w.files.of(engine.Name)
	return w.allowsName(engine.Name) && (!hasFile || file.fits(engine.Version)) && w.canRun(engine)
}

func (w wishes) canRun(engine protocol.Engine) bool {
	return len(w.needs[engine.Name].Check(engine)) == 0
}

// describe says what asked for what, after a colon, or returns "".
func (w wishes) describe() string {
	var asked, constraints []string
	if w.reason != "" {
		asked = append(asked, w.reason)
	}
	for _, name := range engineNames() {
		if !w.allowsName(name) {
			continue
		}
		if file, found := w.files.of(name); found {
			asked = append(asked, file.String())
		}
		if w.needs[name].Unsupported != "" {
			asked = append(asked, strings.TrimSuffix(w.needs[name].Unsupported, "."))
		}
		constraints = append(constraints, w.needs[name].Versions...)
	}
	slices.Sort(constraints)
	if len(constraints) > 0 {
		all := strings.Join(slices.Compact(constraints), ", ")
		asked = append(asked, fmt.Sprintf("required_version asks for %.300q", all))
	}
	if len(asked) == 0 {
		return ""
	}
	return ": " + strings.Join(asked, "; ")
}

func (w wishes) advice(reviewed []protocol.Engine) string {
	var additions []string
	for _, name := range engineNames() {
		if fitting := slices.DeleteFunc(w.candidates(name), func(e protocol.Engine) bool {
			return !w.fits(e) || !tfconfig.AllowsEngine(">= "+rootmodule.OldestEngine(name), e.Version)
		}); len(fitting) > 0 {
			additions = append(additions, name+" "+slices.MinFunc(fitting, byVersion).Version)
		}
	}
	advice := "Ask a Plangate admin to add " + strings.Join(additions, " or ")
	if len(additions) == 0 {
		advice = fmt.Sprintf("Plangate runs terraform from %s and opentofu from %s, and no such version fits either. "+
			"Change what the repository asks for",
			rootmodule.OldestEngine(protocol.Terraform), rootmodule.OldestEngine(protocol.OpenTofu))
	}
	if i := slices.IndexFunc(reviewed, w.canRun); i >= 0 {
		advice += fmt.Sprintf(", or name the engine instead, such as %s %s", reviewed[i].Name, reviewed[i].Version)
	}
	return advice
}

// candidates returns the versions among which the lowest that fits must be: the oldest, those that the wishes mention,
// and the ones that follow those.
func (w wishes) candidates(name string) []protocol.Engine {
	const maxMentions = 100
	file, _ := w.files.of(name)
	found := []protocol.Engine{{Name: name, Version: rootmodule.OldestEngine(name)}}
	if exactVersion.MatchString(file.request) {
		return append(found, protocol.Engine{Name: name, Version: strings.TrimPrefix(file.request, "v")})
	}
	text := file.request + " " + strings.Join(w.needs[name].Versions, " ")
	for _, mention := range versionInText.FindAllStringSubmatch(text, maxMentions) {
		var parts [3]int
		for i := range parts {
			// A part that is left out is zero.
			parts[i], _ = strconv.Atoi(mention[i+1])
		}
		for _, patch := range []int{parts[2], parts[2] + 1} {
			found = append(found, protocol.Engine{Name: name, Version: fmt.Sprintf("%d.%d.%d", parts[0], parts[1], patch)})
		}
	}
	return found
}

func byVersion(a, b protocol.Engine) int {
	first, errFirst := version.NewVersion(a.Version)
	second, errSecond := version.NewVersion(b.Version)
	if errFirst != nil || errSecond != nil {
		return strings.Compare(a.Version, b.Version)
	}
	return first.Compare(second)
}
