package cli

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog/module"
)

const (
	moduleVersions   = "/modules/{MODULE}/versions"
	oneModuleVersion = moduleVersions + "/{VERSION}"
	resolutions      = oneModuleVersion + "/resolutions"
)

func versionNoun() noun {
	reason := flag(aText, "reason", "`text` that says why")
	decide := func(verb, short string, flags ...field) call {
		return call{
			use: verb + " MODULE VERSION", route: "POST " + oneModuleVersion + "/" + verb, short: short,
			example: `--reason "See the release notes"`, flags: append([]field{reason}, flags...),
		}
	}
	resolving := []field{
		flag(aFile, "lock-file", "a .terraform.lock.hcl `file` that decides the providers, or - for standard input"),
		flag(aText, "runner", "the `runner` that resolves it; the tenant's default, or your only one, if absent"),
		detach,
	}
	return noun{
		name: "module version", short: "Add, resolve, approve, deprecate and revoke a module's versions",
		columns: "module version status ref commit",
		calls: []call{
			{use: "list MODULE", route: "GET " + moduleVersions, short: "List a module's versions", flags: []field{limit}},
			{
				use: "show MODULE VERSION", route: "GET " + oneModuleVersion, run: showVersion,
				short: "Show a version with its resolution, its review and its inputs", example: "\n--input size",
				flags: []field{
					option(aText, "input", "show all about the input with this `name`, and nothing else"),
					option(aSwitch, "all", "do not cut long lists"),
				},
			},
			{
				use: "add MODULE", route: "POST " + moduleVersions, run: addVersion,
				short:   "Add a pending version, and wait until its providers and modules are resolved",
				example: "--ref v2.0.1\n--ref v2.0.1 --lock-file .terraform.lock.hcl",
				flags: append([]field{
					flag(aText, "ref", "the `tag`, branch or commit"),
					flag(aText, "version", "the `version`, if the tag does not say"),
				}, resolving...),
			},
			{
				use: "resolve MODULE VERSION", route: "POST " + resolutions, run: resolveVersion,
				short: "Resolve a version again, after a failure or for newer providers and modules",
				long:  "For an approved version the result is a proposal, which changes nothing until it is approved.",
				flags: resolving, example: "\n--runner github",
			},
			decide("approve", "Let deployments use a version",
				flag(aNumber, "resolution", "fail unless the version still has the resolution of this `number`")),
			{
				use: "approve-resolution MODULE VERSION NUMBER", route: "POST " + resolutions + "/{NUMBER}/approve",
				short: "Let deployments move to a version's proposed resolution", flags: []field{reason},
				columns: "module version status resolution=resolution.number",
				next:    "plan DEPLOYMENT --upgrade, for each of: plangate module users {MODULE}",
			},
			decide("deprecate", "Warn the users of a version"),
			decide("revoke", "Withdraw a version for good"),
		},
	}
}

func addVersion(s *session) error {
	v, err := s.sendForVersion()
	if err != nil {
		return err
	}
	return s.followResolution(v, v.Resolution)
}

func resolveVersion(s *session) error {
	v, err := s.sendForVersion()
	if err != nil {
		return err
	}
	return s.followResolution(v, latestResolution(v))
}

func (s *session) sendForVersion() (v module.Version, err error) {
	answer, err := s.send()
	if err != nil {
		return v, err
	}
	if err := json.Unmarshal(answer, &v); err != nil {
		return v, fmt.Errorf("reading the version: %w", err)
	}
	return v, nil
}

func latestResolution(v module.Version) module.Resolution { return *cmp.Or(v.Proposal, &v.Resolution) }

// versionArguments returns the arguments that name a version.
func versionArguments(v module.Version) string { return v.Module + " " + v.Version }

// followResolution waits for one of a version's resolutions, and shows what came of it.
func (s *session) followResolution(v module.Version, started module.Resolution) error {
	if started.Status == module.Resolving && !s.on(detach.name) {
		defer s.untilInterrupt()()
		s.note("%s: the runner %q is resolving it.", versionArguments(v), started.Runner)
		if started.Run.URL != "" {
			s.note("The run: %s", started.Run.URL)
		}
		var err error
		v, err = s.api.AwaitResolution(s.ctx, v, started.Number, s.troubled)
		if err != nil {
			s.note("It goes on without this command. See: plangate module version show %s", versionArguments(v))
			return err
		}
	}
	ended := v.Resolution
	if ended.Number != started.Number {
		ended = latestResolution(v)
	}
	if ended.Number != started.Number {
		return exit(exitFailed, "Someone has resolved it again meanwhile. See: plangate module version show %s",
			versionArguments(v))
	}
	if err := s.showResolved(v, ended); err != nil {
		return err
	}
	if ended.Status != module.ResolutionFailed {
		s.suggestForVersion(v, ended)
		return nil
	}
	// The cause can be pages of the engine's words, after which only the end is in sight.
	s.note("The resolution failed. %s", ended.Message)
	s.suggestForVersion(v, ended)
	return exit(exitFailed, "%s is not resolved.", versionArguments(v))
}

// showResolved leaves out what would bury the news: the rest of a version that failed, or that was approved before.
func (s *session) showResolved(v module.Version, r module.Resolution) error {
	switch {
	case s.asJSON:
		return s.printJSON(v)
	case r.Status == module.ResolutionFailed:
		s.printVersionStatus(v)
	case r.Number != v.Resolution.Number:
		s.printVersionStatus(v)
		s.printProposal(r)
	default:
		return s.printVersion(v)
	}
	return nil
}

// suggestForVersion says which command moves one of a version's resolutions on.
func (s *session) suggestForVersion(v module.Version, r module.Resolution) {
	name, proposed := versionArguments(v), r.Number != v.Resolution.Number
	// The resolution 0 stands for the committed lock file, so it has had no try that could be repeated.
	switch tried := r.Status == module.ResolutionFailed && r.Number != 0; {
	case v.Status == module.Revoked:
	case r.Status == module.Resolving:
		s.note("Next: plangate module version show %s", name)
	case tried && r.Runner == "":
		s.note("Next: plangate module version resolve %s --runner RUNNER", name)
	case tried:
		s.note("Next: mend the cause, then: plangate module version resolve %s", name)
	case len(r.Blockers) > 0:
		s.note("Next: mend what keeps it from approval, then: plangate module version resolve %s", name)
	case proposed && len(r.Changes) == 0:
	case proposed:
		s.note("Next: plangate module version approve-resolution %s %d", name, r.Number)
	case len(v.Blockers) > 0:
		s.note("Next: mend what keeps it from approval, then: plangate module version add %s --ref TAG", v.Module)
	case v.Status == module.Pending:
		s.note("Next: plangate module version approve %s --resolution %d", name, r.Number)
	}
}
