package module_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/catalog/tenant"
	"github.com/plangate/plangate/handler/internal/storage/artifact"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

// These tests are about version 1.0.0 of the module "net".
var net = module.Pin{Module: "net", Version: "1.0.0"}

var callsNaming = call("Azure/naming/azurerm", "~> 0.4")

func newFixtureWithRunner(t *testing.T, engines ...protocol.Engine) fixture {
	f := newFixture(t, engines...)
	f.addRunner("ci", access.Everyone)
	return f
}

// random returns what a runner with OpenTofu reports for a module that needs that provider.
func random(version string, hashes ...string) resolution.Resolution {
	return resolution.Resolution{Providers: []resolution.Provider{
		{Source: tofu.Registry() + "/hashicorp/random", Version: version, Hashes: hashes},
	}}
}

func withNaming(r resolution.Resolution) resolution.Resolution {
	r.Modules = []resolution.Module{{Call: "m", Source: "Azure/naming/azurerm", Version: "0.4.2", Digest: "d1"}}
	return r
}

func lockedRandom(version string) string { return lock(tofu, "random", version, `"h1:a", "h1:b"`) }

// tag registers the module with its one commit tagged.
func (f fixture) tag(content files) *testenv.Repo {
	repo := testenv.NewRepo(f.t)
	repo.Commit(content)
	repo.Git("tag", "v"+net.Version)
	f.register(net.Module, repo, "")
	return repo
}

func (f fixture) addWith(request module.ResolveRequest) module.Version {
	f.t.Helper()
	return f.add(net.Module, module.NewVersion{Version: net.Version, ResolveRequest: request})
}

func (f fixture) resolve(as access.Caller, request module.ResolveRequest) module.Version {
	f.t.Helper()
	v, err := f.ResolveVersion(f.t.Context(), as, net.Module, net.Version, request)
	require.NoError(f.t, err)
	return v
}

// reviewed returns the approval of someone who has just read the version.
func (f fixture) reviewed() module.Verdict {
	v, err := f.GetVersion(f.t.Context(), owner, net.Module, net.Version)
	require.NoError(f.t, err)
	return module.Verdict{Resolution: &v.Resolution.Number}
}

func (f fixture) tryApprove(as access.Caller) error {
	return errorOf(f.Approve(f.t.Context(), as, net.Module, net.Version, f.reviewed()))
}

func (f fixture) approve(as access.Caller) module.Version {
	f.t.Helper()
	v, err := f.Approve(f.t.Context(), as, net.Module, net.Version, f.reviewed())
	require.NoError(f.t, err)
	return v
}

func (f fixture) tryApproveResolution(as access.Caller, number int) error {
	return errorOf(f.ApproveResolution(f.t.Context(), as, net.Module, net.Version, number, ""))
}

// start lists the pins that the nth job, counting from 1, starts from.
func (f fixture) start(n int) []string {
	f.t.Helper()
	require.GreaterOrEqual(f.t, len(f.resolver.jobs), n)
	start, err := artifact.NewStore(f.store.Blobs).Resolution(f.t.Context(), acme, f.resolver.jobs[n-1].Resolution.Digest)
	require.NoError(f.t, err)
	return pinned(start)
}

func pinned(r resolution.Resolution) (entries []string) {
	for _, p := range r.Providers {
		entries = append(entries, p.Name()+" "+p.Version)
	}
	for _, m := range r.Modules {
		entries = append(entries, m.Call+" "+m.Version)
	}
	return entries
}

// describeResolution returns a resolution's number, status and pins.
func describeResolution(r module.Resolution) string {
	return fmt.Sprint(r.Number, " ", r.Status, " ", pinned(r.Resolution))
}

func TestAVersionWithoutALockIsResolvedByARunnerBeforeItCanBeApproved(t *testing.T) {
	f := newFixtureWithRunner(t, tofu, terraform)
	f.tag(files{"main.tf": pet})
	before := len(f.actions())
	v := f.addWith(module.ResolveRequest{})
	assert.Equal(t, "1 resolving []", describeResolution(v.Resolution))
	assert.Equal(t, []any{"ci", tofu, "run-1"}, []any{v.Resolution.Runner, v.Resolution.Engine, v.Resolution.Run.ID})
	assert.Equal(t, v, f.addWith(module.ResolveRequest{}), "adding it again starts no second run")
	assert.ErrorContains(t, f.tryApprove(second), `The runner "ci" is resolving it`)

	v = f.finish(1, random("3.9.0", "h1:a"), "")
	assert.Equal(t, "1 resolved [random 3.9.0]", describeResolution(v.Resolution))
	assert.Empty(t, v.Review.Warnings, "a runner's one checksum is that of its own platform")
	assert.Equal(t, v, f.finish(1, random("6.6.6", "h1:x"), ""), "only the first result counts")
	v = f.approve(second)
	assert.Equal(t, "1 approved [random 3.9.0]", describeResolution(v.Resolution))
	assert.Equal(t, []string{
		"module.version_added net@1.0.0 by owner", "module.resolution_requested net@1.0.0 by owner",
		"module.resolution_resolved net@1.0.0 by plangate:system", "module.approved net@1.0.0 by second",
	}, f.actions()[before:])

	for engine, hashes := range map[protocol.Engine][]string{tofu: {"h1:a"}, terraform: nil} {
		providers, err := module.SelectProviders(engine, []module.Version{v})
		require.NoError(t, err)
		require.Len(t, providers, 1)
		assert.Equal(t, []any{engine.Registry() + "/hashicorp/random", "3.9.0", hashes},
			[]any{providers[0].Source, providers[0].Version, providers[0].Hashes})
	}
}

func TestALockFileDecidesWhatItCanAndARunnerTheRest(t *testing.T) {
	foreign := lock(terraform, "random", "3.8.0", `"h1:t"`)
	for name, c := range map[string]struct {
		code, committed, supplied, want string
		engines                         []protocol.Engine
	}{
		"nothing to resolve": {want: "0 resolved []"},
		"committed":          {code: pet, committed: lockedRandom("3.8.0"), want: "0 resolved [random 3.8.0]"},
		"supplied":           {code: pet, supplied: lockedRandom("3.8.0"), want: "1 resolved [random 3.8.0]"},
		"supplied over committed": {
			code: pet, committed: lockedRandom("3.8.0"), supplied: lockedRandom("3.7.0"), want: "1 resolved [random 3.7.0]",
		},
		"supplied for one of two": {
			code: pet + "\n" + requires("null", ">= 3"), supplied: lockedRandom("3.8.0"), want: "1 resolving [random 3.8.0]",
		},
		"with a remote call": {code: callsNaming + pet, committed: lockedRandom("3.8.0"), want: "1 resolving [random 3.8.0]"},
		"without checksums":  {code: pet, committed: lock(tofu, "random", "3.8.0", ""), want: "1 resolving [random 3.8.0]"},
		"another engine's":   {code: pet, committed: foreign, want: "1 resolving [random 3.8.0]"},
		"the second engine's": {
			code: pet, committed: foreign, want: "0 resolved [random 3.8.0]", engines: []protocol.Engine{tofu, terraform},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureWithRunner(t, c.engines...)
			f.tag(files{"main.tf": c.code, lockFile: c.committed})
			v := f.addWith(module.ResolveRequest{LockFile: c.supplied})
			require.Equal(t, c.want, describeResolution(v.Resolution))
			if v.Resolution.Status == module.Resolving {
				assert.Equal(t, []string{"random 3.8.0"}, f.start(1))
				assert.Equal(t, "version_blocked", problem.Code(f.tryApprove(second)))
			} else {
				assert.Empty(t, f.resolver.jobs)
				assert.NoError(t, f.tryApprove(second))
			}
		})
	}
}

func TestALockThatBreaksAConstraintIsReplacedOnlyOnRequest(t *testing.T) {
	for _, rest := range []string{"", callsNaming} {
		f := newFixtureWithRunner(t)
		f.tag(files{"main.tf": requires("random", ">= 3.9") + rest, lockFile: lockedRandom("3.8.0")})
		f.addWith(module.ResolveRequest{})
		assert.ErrorContains(t, f.tryApprove(second), "locked to 3.8.0, but the module needs >= 3.9")
		f.resolve(owner, module.ResolveRequest{LockFile: lockedRandom("3.7.0")})
		assert.ErrorContains(t, f.tryApprove(second), "locked to 3.7.0, but the module needs >= 3.9")
		assert.Empty(t, f.resolver.jobs)

		f.resolve(owner, module.ResolveRequest{})
		assert.Empty(t, f.start(1))
		f.finish(1, withNaming(random("3.9.0", "h1:a")), "")
		assert.NoError(t, f.tryApprove(second))
	}
}

func TestALockThatARemoteModuleRulesOutIsReplacedOnlyOnRequest(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.tag(files{"main.tf": callsNaming, lockFile: lockedRandom("3.8.0") + lock(tofu, "null", "3.0.0", `"h1:n"`)})
	f.addWith(module.ResolveRequest{})
	v := f.finish(1, withNaming(random("3.9.0", "h1:c")), "")
	assert.Equal(t, module.ResolutionFailed, v.Resolution.Status)
	assert.ErrorContains(t, f.tryApprove(second), "resolve it again to take random 3.9.0 in place of 3.8.0")

	f.resolve(owner, module.ResolveRequest{})
	assert.Equal(t, []string{"null 3.0.0"}, f.start(2))
	f.finish(2, withNaming(random("3.9.0", "h1:c")), "")
	assert.NoError(t, f.tryApprove(second))
}

func TestALockSuppliedLaterKeepsTheModulesAndIsCheckedAgainstThemByARunner(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.tag(files{"main.tf": callsNaming})
	f.addWith(module.ResolveRequest{})
	f.finish(1, withNaming(random("3.9.0", "h1:a")), "")
	v := f.resolve(owner, module.ResolveRequest{LockFile: lockedRandom("3.8.0")})
	assert.Equal(t, module.Resolving, v.Resolution.Status)
	assert.Equal(t, []string{"random 3.8.0", "m 0.4.2"}, f.start(2))
}

func TestABadRequestForAResolutionStoresNothing(t *testing.T) {
	f := newFixture(t)
	f.addRunner("theirs", access.User("second"))
	f.tag(files{"main.tf": pet})
	before := f.actions()
	for request, want := range map[module.ResolveRequest]string{
		{LockFile: "provider {"}: "lock_file: .terraform.lock.hcl:1",
		{LockFile: "# empty"}:    "lock_file: this locks no provider",
		{Runner: "gone"}:         "runner: ",
		{Runner: "theirs"}:       `may not use the runner "theirs"`,
	} {
		added := module.NewVersion{Version: net.Version, ResolveRequest: request}
		_, err := f.AddVersion(t.Context(), owner, net.Module, added)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, before, f.actions())
}

func TestTheRunnerIsTheNamedOneOrTheTenantsDefaultOrTheOnlyOne(t *testing.T) {
	f := newFixture(t)
	f.tag(files{"main.tf": pet})
	f.addRunner("theirs", access.User("second"))
	assert.Contains(t, f.addWith(module.ResolveRequest{}).Resolution.Message, "there is none to use")

	f.addRunner("a", access.Everyone)
	assert.Equal(t, "a", f.addWith(module.ResolveRequest{}).Resolution.Runner)

	f.addRunner("b", access.User("owner"))
	assert.Contains(t, f.resolve(owner, module.ResolveRequest{}).Resolution.Message, "name one of a, b,")
	setDefault := func(name string) {
		_, err := f.tenants.Update(t.Context(), admin, catalog.AnyEdition, func(r *tenant.Rules) { r.DefaultRunner = name })
		require.NoError(t, err)
	}
	setDefault("theirs")
	assert.Equal(t, "theirs", f.resolve(owner, module.ResolveRequest{}).Resolution.Runner)
	assert.Equal(t, "b", f.resolve(owner, module.ResolveRequest{Runner: "b"}).Resolution.Runner)
	setDefault("gone")
	assert.Contains(t, f.resolve(owner, module.ResolveRequest{}).Resolution.Message, `"gone"`)
	assert.Len(t, f.resolver.jobs, 3)
}

func TestAPushedTagIsResolvedInThePushersName(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.addRunner("theirs", access.User("owner"))
	repo, pusher := f.tag(files{"main.tf": pet}), access.Pusher("github.com", "7", "owner")
	added, err := f.AddTagged(t.Context(), acme, pusher, "file://"+repo.Dir, "v1.0.0")
	require.NoError(t, err)
	require.Len(t, added, 1)
	r := added[0].Resolution
	assert.Equal(t, []any{module.Resolving, "ci", pusher}, []any{r.Status, r.Runner, r.Request.By})
}

func TestAFailedResolutionIsTriedAgainFromTheSameLockAndALateResultIsDropped(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.tag(files{"main.tf": callsNaming + pet})
	f.resolver.err = errors.New("the store is down at an internal address")
	v := f.addWith(module.ResolveRequest{LockFile: lockedRandom("3.8.0")})
	assert.Equal(t, "1 failed [random 3.8.0]", describeResolution(v.Resolution))
	assert.NotContains(t, v.Resolution.Message, "internal address")

	f.resolver.err = nil
	f.addWith(module.ResolveRequest{})
	f.finish(2, resolution.Resolution{}, "The registry is down.")
	assert.ErrorContains(t, f.tryApprove(second), "Its resolution failed. The registry is down.")

	f.resolve(owner, module.ResolveRequest{})
	f.resolve(owner, module.ResolveRequest{})
	for late := 1; late <= 3; late++ {
		v = f.finish(late, withNaming(random("3.8.0", "h1:late")), "")
		assert.Equal(t, "4 resolving [random 3.8.0]", describeResolution(v.Resolution))
	}
	v = f.finish(4, withNaming(random("3.8.0", "h1:a")), "")
	assert.Equal(t, "4 resolved [random 3.8.0 m 0.4.2]", describeResolution(v.Resolution))
	assert.Empty(t, v.Blockers)
}

func TestAResultThatNobodyAskedForChangesNothing(t *testing.T) {
	f := newFixture(t)
	v := f.Publish(net.Module, net.Version, files{"main.tf": ""})
	for number := range 2 {
		require.NoError(t, f.FinishResolution(t.Context(), acme, net, number, dispatch.Run{}, random("3.9.0", "h1:a"), ""))
	}
	assert.Equal(t, v, f.approve(second))
}

func TestAVersionThatNoResolutionCouldFixUsesNoRunner(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.tag(files{"main.tf": pet + "\nprovider \"random\" {}"})
	assert.Equal(t, "root_block", f.addWith(module.ResolveRequest{}).Blockers[0].Code)
	require.NoError(t, errorOf(f.Revoke(t.Context(), owner, net.Module, net.Version, "")))
	_, err := f.ResolveVersion(t.Context(), owner, net.Module, net.Version, module.ResolveRequest{})
	assert.Equal(t, "wrong_status", problem.Code(err))
	assert.Empty(t, f.resolver.jobs)
}

func TestWhoeverAskedForAResolutionIsNoSecondApproverOfIt(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.requireSecondApprover()
	f.tag(files{"main.tf": pet})
	f.addWith(module.ResolveRequest{})
	f.resolve(second, module.ResolveRequest{LockFile: lockedRandom("3.8.0")})
	for _, involved := range []access.Caller{owner, second} {
		assert.Equal(t, "self_approval", problem.Code(f.tryApprove(involved)))
	}
	f.approve(admin)

	proposal := f.resolve(second, module.ResolveRequest{LockFile: lockedRandom("3.9.0")}).Proposal
	assert.Equal(t, "self_approval", problem.Code(f.tryApproveResolution(second, proposal.Number)))
	assert.NoError(t, f.tryApproveResolution(owner, proposal.Number))
}

func TestANewResolutionOfAnApprovedVersionIsAProposalAndMovesNobody(t *testing.T) {
	f, ctx := newFixtureWithRunner(t), t.Context()
	f.Publish(net.Module, net.Version, files{"main.tf": pet, lockFile: lockedRandom("3.8.0")})
	lookup := func(number int) string {
		v, err := f.LookupVersion(ctx, acme, net, number)
		if err != nil {
			return problem.Code(err)
		}
		return describeResolution(v.Resolution)
	}
	latest := func() int {
		number, err := f.LatestResolution(ctx, acme, net)
		require.NoError(t, err)
		return number
	}

	v := f.resolve(owner, module.ResolveRequest{})
	assert.Equal(t, "1 resolving []", describeResolution(*v.Proposal))
	assert.Equal(t, "version_blocked", problem.Code(f.tryApproveResolution(second, 1)))
	v = f.finish(1, random("3.9.0", "h1:c"), "")
	assert.Equal(t, "0 approved [random 3.8.0]", describeResolution(v.Resolution))
	assert.Equal(t, []string{"random 3.8.0 → 3.9.0"}, v.Proposal.Changes)
	assert.Empty(t, v.Blockers)
	assert.Equal(t, []any{0, "version_not_approved"}, []any{latest(), lookup(1)})

	f.resolve(owner, module.ResolveRequest{LockFile: lockedRandom("3.9.1")})
	assert.Equal(t, "wrong_status", problem.Code(f.tryApproveResolution(second, 1)), "its approver has not seen this one")
	for range 2 {
		require.NoError(t, f.tryApproveResolution(second, 2))
	}
	v = f.approve(second)
	assert.Nil(t, v.Proposal)
	assert.Equal(t, "2 approved [random 3.9.1]", describeResolution(v.Resolution))
	assert.Equal(t, 2, latest())
	assert.Equal(t,
		[]string{"0 approved [random 3.8.0]", "version_not_approved", "2 approved [random 3.9.1]", "version_not_approved"},
		[]string{lookup(0), lookup(1), lookup(2), lookup(3)})

	f.resolve(owner, module.ResolveRequest{LockFile: lockedRandom("3.9.2")})
	require.NoError(t, errorOf(f.Revoke(ctx, owner, net.Module, net.Version, "")))
	assert.Equal(t, "wrong_status", problem.Code(f.tryApproveResolution(second, 3)))
}

func TestTheLibraryVersionThatARangeCameToMustBeUsableAtTheApproval(t *testing.T) {
	f := newFixtureWithRunner(t)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		f.Publish("base", version, files{"main.tf": "# " + version})
	}
	resolveTo := func(job int, version string) {
		f.finish(job, resolution.Resolution{Modules: []resolution.Module{
			{Call: "m", Source: address("base"), Library: "base", Version: version, Digest: "d1"},
		}}, "")
	}
	f.Add(net.Module, net.Version, files{"main.tf": call(address("base"), "~> 1.0")})
	resolveTo(1, "1.1.0")
	require.NoError(t, errorOf(f.Revoke(t.Context(), owner, "base", "1.1.0", "")))
	assert.ErrorContains(t, f.tryApprove(second), `"base" 1.1.0 of this library, which is revoked`)

	f.resolve(owner, module.ResolveRequest{})
	resolveTo(2, "1.0.0")
	assert.Equal(t, []module.Pin{{Module: "base", Version: "1.0.0"}}, f.approve(second).Calls)
	base, err := f.GetVersion(t.Context(), owner, "base", "1.0.0")
	require.NoError(t, err)
	assert.Equal(t, []module.Pin{net}, base.CalledBy)
}

func TestAnApprovalCannotApplyToAResolutionThatItsApproverHasNotSeen(t *testing.T) {
	f := newFixtureWithRunner(t)
	f.tag(files{"main.tf": pet})
	seen := f.addWith(module.ResolveRequest{LockFile: lockedRandom("3.8.0")}).Resolution.Number
	latest := f.resolve(owner, module.ResolveRequest{LockFile: lockedRandom("3.9.0")}).Resolution.Number

	_, err := f.Approve(t.Context(), second, net.Module, net.Version, module.Verdict{Resolution: &seen})
	assert.ErrorContains(t, err, "Review the version again")
	_, err = f.Approve(t.Context(), second, net.Module, net.Version, module.Verdict{})
	assert.ErrorContains(t, err, "review its resolution 2")
	v, err := f.Approve(t.Context(), second, net.Module, net.Version, module.Verdict{Resolution: &latest})
	require.NoError(t, err)
	assert.Equal(t, module.Approved, v.Status)
}
