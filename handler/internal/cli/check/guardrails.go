package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/evaluator/builtin"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

// guardrails compiles the guardrails that the flags ask for.
func (o options) guardrails(ctx context.Context) ([]evaluator.Guardrail, error) {
	settings, err := parseSettings(o.settings)
	if err != nil {
		return nil, err
	}
	var guardrails []evaluator.Guardrail
	if len(o.policies) > 0 {
		own, err := o.userGuardrail(ctx, settings)
		if err != nil {
			return nil, err
		}
		guardrails = append(guardrails, own)
		delete(settings, own.Name)
	} else if len(o.data) > 0 {
		return nil, errors.New("--data is for the rules of --policy, and there are none. Add --policy, or remove --data")
	}
	builtins, err := o.builtins(settings)
	if err != nil {
		return nil, err
	}
	guardrails = append(guardrails, builtins...)
	if len(guardrails) == 0 {
		return nil, errors.New("every guardrail is turned off, so any plan would be accepted. " +
			"Turn one on with --enable, or add --policy")
	}
	for i := range guardrails {
		guardrails[i].TimeLimit = o.timeLimit
	}
	return guardrails, nil
}

func (o options) builtins(settings settings) ([]evaluator.Guardrail, error) {
	wanted := slices.Concat(o.enable, slices.Sorted(maps.Keys(settings)))
	for _, name := range slices.Concat(wanted, o.disable) {
		if _, ok := builtin.Find(name); !ok {
			return nil, fmt.Errorf("%q is not a built-in guardrail. They are: %s", name, builtinNames())
		}
	}
	withDefaults := o.builtin || len(o.policies) == 0
	var guardrails []evaluator.Guardrail
	for _, b := range builtin.Builtins() {
		enabled := (withDefaults && b.OnByDefault) || slices.Contains(wanted, b.Name)
		if !enabled || slices.Contains(o.disable, b.Name) {
			continue
		}
		parameters, err := settings.parameters(b.Name, b.Parameters)
		if err != nil {
			return nil, err
		}
		guardrail, err := b.Guardrail(parameters)
		if err != nil {
			return nil, err
		}
		guardrails = append(guardrails, guardrail)
	}
	return guardrails, nil
}

func builtinNames() string {
	var names []string
	for _, b := range builtin.Builtins() {
		names = append(names, b.Name)
	}
	return strings.Join(names, ", ")
}

// userGuardrail compiles all --policy directories into one guardrail, as conftest does, so that the rules in one
// directory can use the helpers in another.
func (o options) userGuardrail(ctx context.Context, settings settings) (evaluator.Guardrail, error) {
	bundle, err := o.bundle()
	if err != nil {
		return evaluator.Guardrail{}, err
	}
	program, err := evaluator.Compile(ctx, bundle)
	if err != nil {
		return evaluator.Guardrail{}, fmt.Errorf("policy %s: %w", strings.Join(o.policies, ", "), err)
	}
	name := userGuardrailName(o.policies)
	parameters, err := settings.parameters(name, nil)
	return evaluator.Guardrail{
		Name: name, Version: bundle.Digest()[:12], Level: rules.Block, Parameters: parameters, Program: program,
	}, err
}

// userGuardrailName names the user's guardrail after its directories. It adds a suffix if a built-in guardrail has that
// name.
func userGuardrailName(dirs []string) string {
	var names []string
	for _, dir := range dirs {
		if absolute, err := filepath.Abs(dir); err == nil {
			dir = absolute
		}
		if name := strings.TrimSuffix(filepath.Base(dir), ".rego"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	name := strings.Join(names, "+")
	if _, taken := builtin.Find(name); taken {
		return name + "-policy"
	}
	return name
}

func (o options) bundle() (evaluator.Bundle, error) {
	bundle := evaluator.Bundle{}
	for i, dir := range slices.Concat(o.policies, o.data) {
		load := evaluator.LoadDir
		if i >= len(o.policies) {
			load = evaluator.LoadData
		}
		files, err := load(dir)
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			return nil, fmt.Errorf("%s holds nothing to load: no .rego, .json, .yaml or .yml file", dir)
		}
		addFiles(bundle, files, i+1)
	}
	return bundle, nil
}

// addFiles adds the files of the nth directory to the bundle. If a different file already has the same path, the new
// file gets n in its name. It keeps its directory, because that decides where its data appears. An identical file is
// added only once.
func addFiles(bundle, files evaluator.Bundle, n int) {
	for name, text := range files {
		if existing, taken := bundle[name]; taken && existing != text {
			name = fmt.Sprintf("%s (%d)%s", strings.TrimSuffix(name, path.Ext(name)), n, path.Ext(name))
		}
		bundle[name] = text
	}
}
