package hosttest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// app is what the host knows about a package.
type app struct {
	executable string
	arguments  []string
	routes     []route
	// timers holds the name of each timer's binding, by the name of its function.
	timers map[string]string
}

type hostFile struct {
	Version       string
	CustomHandler struct {
		Description struct {
			DefaultExecutablePath string
			Arguments             []string
		}
		EnableProxyingHTTPRequest bool
	}
	Extensions struct{ HTTP struct{ RoutePrefix *string } }
}

type binding struct {
	Name, Type, Direction, Route, AuthLevel, Schedule string
	Methods                                           []string
}

// load reads a package. It refuses what the real host would refuse, and also any feature that this host does not
// imitate.
func load(root fs.FS) (app, error) {
	var host hostFile
	if err := readJSON(root, "host.json", &host); err != nil {
		return app{}, err
	}
	if host.Version != "2.0" || !host.CustomHandler.EnableProxyingHTTPRequest {
		return app{}, errors.New("host.json needs version 2.0 and customHandler.enableProxyingHttpRequest")
	}
	handler := host.CustomHandler.Description
	a := app{executable: handler.DefaultExecutablePath, arguments: handler.Arguments, timers: map[string]string{}}
	prefix := *cmp.Or(host.Extensions.HTTP.RoutePrefix, new("api"))

	files, _ := fs.Glob(root, "*/function.json") // Only a faulty pattern is an error.
	for _, file := range files {
		var function struct{ Bindings []binding }
		if err := readJSON(root, file, &function); err != nil {
			return app{}, err
		}
		if err := a.add(path.Dir(file), prefix, function.Bindings); err != nil {
			return app{}, fmt.Errorf("%s: %w", file, err)
		}
	}
	return a, nil
}

func (a *app) add(name, prefix string, bindings []binding) error {
	var kinds []string
	for _, b := range bindings {
		kinds = append(kinds, b.Direction+" "+b.Type)
	}
	switch {
	case slices.Equal(kinds, []string{"in timerTrigger"}):
		if len(strings.Fields(bindings[0].Schedule)) != 6 {
			return errors.New("a schedule has six fields, the first for seconds")
		}
		a.timers[name] = bindings[0].Name
	case slices.Equal(kinds, []string{"in httpTrigger", "out http"}):
		trigger := bindings[0]
		template := strings.ToLower(strings.Trim(prefix+"/"+cmp.Or(trigger.Route, name), "/"))
		if strings.HasPrefix(template, "admin") || strings.HasPrefix(template, "runtime") {
			return errors.New("the route conflicts with the host's own")
		}
		if !strings.EqualFold(trigger.AuthLevel, "anonymous") {
			return errors.New("callers would need a function key")
		}
		a.routes = append(a.routes, route{strings.Split(template, "/"), trigger.Methods})
	default:
		return fmt.Errorf("the bindings %q are neither a timer nor HTTP that is proxied", kinds)
	}
	return nil
}

func readJSON(root fs.FS, name string, into any) error {
	text, err := fs.ReadFile(root, name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// route is an HTTP function's route template, in lower case, and its methods. An empty list allows every method.
type route struct{ segments, methods []string }

// matches ignores case and a final slash, and lets {*rest} match nothing, as ASP.NET does. Unlike ASP.NET it does not
// resolve dot segments first, so more reaches the handler here than would on Azure.
func (r route) matches(method, urlPath string) bool {
	if len(r.methods) > 0 && !slices.ContainsFunc(r.methods, func(m string) bool { return strings.EqualFold(m, method) }) {
		return false
	}
	parts := strings.Split(strings.ToLower(strings.TrimSuffix(urlPath, "/")), "/")[1:]
	for i, segment := range r.segments {
		if strings.HasPrefix(segment, "{*") {
			return true
		}
		if i == len(parts) || segment != parts[i] && !strings.HasPrefix(segment, "{") {
			return false
		}
	}
	return len(parts) == len(r.segments)
}
