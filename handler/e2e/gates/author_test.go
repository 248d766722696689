package gates

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/app/devauth"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

// twoAdmins is a team of two people who are both admins. Their deployment "app" has been applied, and links the
// connection "dns".
type twoAdmins struct {
	scene
	ann, bob devtest.Person
	module   func(files map[string]string) string
}

func newTwoAdmins(t *testing.T, gates object) twoAdmins {
	t.Helper()
	t.Parallel()
	s := setUpScene(t, devtest.Options{}, object{"approvals": 0})
	p := twoAdmins{scene: s, ann: s.admin, bob: s.deployer}
	p.ann.Must("POST /grants", object{"principal": "user:deployer", "role": "admin", "scope": object{"kind": "tenant"}})
	p.module = p.ann.Publish("note", map[string]string{"main.tf": noteModule}).Commit
	p.ann.Must("POST /connections", object{
		"name": "dns", "kind": "env", "settings": object{"ZONE": "test"}, "secrets": object{"KEY": "the-first-key"},
		"usable_by": []string{"everyone"},
	})
	p.bob.Deploy("app", p.definition(), devtest.Resource("first", "note", nil))
	require.Equal(t, operation.Applied, p.PlayApply(p.PlayPlan("app", creation), creation).Status)
	p.setGates(gates)
	return p
}

func (twoAdmins) definition() object {
	return with(devtest.Definition("live"), "connections", object{"dns": object{"connection": "dns"}})
}

func (p twoAdmins) moveZone(by devtest.Person, zone string) {
	p.T.Helper()
	by.Must("POST /connections/dns/versions", object{"settings": object{"ZONE": zone}, "secrets": object{"KEY": "a-key"}})
}

// serviceIdentity returns a service identity with the admin role, signed in with a token that a given person created.
func (s scene) serviceIdentity(maker devtest.Person) devtest.Person {
	s.T.Helper()
	var identity struct{ Principal string }
	if s.admin.Try("POST /service-identities", object{"name": "robot"}, &identity) == nil {
		s.admin.Must("POST /grants",
			object{"principal": identity.Principal, "role": "admin", "scope": object{"kind": "tenant"}})
	}
	maker.Token = secret.New(devtest.Answer[struct{ Token string }](maker, "POST /tokens",
		object{"description": "ci", "service_identity": "robot"}).Token)
	return maker
}

// authorReasons returns the reasons why each person is an author of a plan, by the person's name.
func (s scene) authorReasons(op operation.Detail) map[string][]string {
	s.T.Helper()
	reasons := map[string][]string{}
	for _, a := range devtest.Answer[struct {
		Authorship []struct {
			Name    string
			Reasons []string
		}
	}](s.deployer, "GET "+devtest.At(op), nil).Authorship {
		reasons[a.Name] = a.Reasons
	}
	return reasons
}

func liftCall(op operation.Detail) string { return "POST " + devtest.At(op, "lifts") }

func liftBody(what, user string) object {
	return object{"what": what, "user": "user:" + user, "reason": "There are only two of us."}
}

// requireLiftedByBob checks that Ann is an indirect author for one reason, and can approve only after Bob has lifted
// her authorship.
func (p twoAdmins) requireLiftedByBob(planned operation.Detail, reason string) {
	p.T.Helper()
	p.ann.Refused("own_change", "POST "+approvalsPath(planned), nil)
	assert.Equal(p.T, []string{reason}, p.authorReasons(planned)["admin"])
	p.ann.Refused("own_change", liftCall(planned), liftBody("authorship", "admin"))
	p.serviceIdentity(p.ann).Refused("forbidden", liftCall(planned), liftBody("authorship", "admin"))
	p.bob.Must(liftCall(planned), liftBody("authorship", "admin"))
	require.Equal(p.T, operation.Applied, p.PlayApply(p.ann.Approve(planned), creation).Status)

	loosened := p.evidence("/deployments/app/evidence", "operation.loosened")
	require.Len(p.T, loosened, 1)
	assert.Contains(p.T, loosened[0], "There are only two of us.")
	granted := p.evidence("/deployments/app/evidence", "operation.granted")
	assert.Contains(p.T, granted[len(granted)-1], `"lifted":{"by":{"id":"deployer"`)

	p.edit(p.bob, "later")
	assert.NotContains(p.T, p.authorReasons(p.PlayPlan("app", creation)), "admin", "the apply has settled it")
}

func TestWhoeverMadeTheTokenThatEditedIsAnAuthor(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.edit(p.serviceIdentity(p.ann), "by the robot")
	p.edit(p.serviceIdentity(p.bob), "by the robot, with another token")
	planned := p.PlayPlan("app", creation)
	p.bob.Refused("own_change", "POST "+approvalsPath(planned), nil)
	p.requireLiftedByBob(planned, "made the token with which robot edited the deployment")
}

func TestWhoeverMadeTheTokenThatAskedForADestroyIsAnAuthor(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	planned := p.serviceIdentity(p.ann).Start("app", operation.Request{Kind: "plan", Destroy: true})
	p.play(creation)
	p.ann.Refused("own_change", "POST "+approvalsPath(planned), nil)
	assert.Equal(t, []string{"made the token with which robot asked for a destroy"}, p.authorReasons(planned)["admin"])
	assert.Equal(t, 1, p.bob.Approve(planned).Review.Counted)
}

func TestATokenIsNoSecondPersonForItsMaker(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	robot := p.serviceIdentity(p.ann)
	p.ann.Must("PUT /tenant", object{"separate_module_approver": true})
	commit := p.module(map[string]string{"README.md": "Words."})
	robot.Must("POST /modules/note/versions", object{"version": "1.1.0", "ref": commit})
	p.ann.Refused("self_approval", "POST /modules/note/versions/1.1.0/approve", nil)
	p.ann.Must("POST /modules/note/versions", object{"version": "1.2.0", "ref": commit})
	robot.Refused("self_approval", "POST /modules/note/versions/1.2.0/approve", nil)

	p.addGuardrail("advise")
	waiver := devtest.Answer[struct{ Name string }](robot, "POST /waivers",
		object{"guardrail": "picky", "address": "*", "reason": "Soon.", "expires_at": p.Clock.Now().Add(day)})
	p.ann.Refused("own_request", "POST /waivers/"+waiver.Name+"/grant", nil)

	principal := devtest.Answer[struct{ Subject string }](robot, "GET /me", nil).Subject
	p.assignRole(principal, "break-glass")
	request := devtest.ApplyOf(p.PlayPlan("app", creation))
	request.BreakGlass = "The site is down."
	review := "POST " + devtest.At(robot.Start("app", request), "break-glass-review")
	require.True(t, p.play(creation))
	p.ann.Refused("own_change", review, object{"comment": "Fine."})
	p.bob.Must(review, object{"comment": "It was needed."})
}

func TestWhoeverChangedTheSettingsOfALinkedConnectionIsAnAuthor(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.moveZone(p.ann, "test")
	p.edit(p.bob, "two")
	assert.NotContains(t, p.authorReasons(p.PlayPlan("app", creation)), "admin", "a new secret changes no setting")

	p.moveZone(p.ann, "live")
	// Unlinking the connection and linking it again must not hide the change.
	p.bob.Must("PUT /deployments/app", devtest.Definition("live"))
	p.bob.Must("PUT /deployments/app", p.definition())
	planned := p.PlayPlan("app", creation)
	assert.Equal(t, []any{object{
		"connection": "dns", "by": object{"id": "admin", "name": "admin"},
		"changes": []any{`ZONE changes from "test" to "live"`},
	}}, devtest.Answer[object](p.bob, "GET "+devtest.At(planned), nil)["connection_changes"])
	p.requireLiftedByBob(planned, `changed the settings of the connection "dns"`)
}

func TestAConnectionsChangeCountsOnlyOnceItIsLinked(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.moveZone(p.ann, "before")
	p.bob.Deploy("new", p.definition())
	p.ann.Approve(p.PlayPlan("new", creation))
	p.moveZone(p.ann, "after")
	p.ann.Refused("own_change", "POST "+approvalsPath(p.PlayPlan("new", creation)), nil)
}

func TestTheOnlyAdminOfTwoCanLiftWhoeverMerelyAskedForThePlan(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.moveZone(p.ann, "live")
	planned := p.PlayPlan("app", creation)
	p.ann.Refused("own_change", "POST "+approvalsPath(planned), nil)
	p.bob.Refused("own_change", "POST "+approvalsPath(planned), nil)
	p.ann.Must(liftCall(planned), liftBody("authorship", "deployer"))
	assert.Equal(t, operation.Applied, p.PlayApply(p.bob.Approve(planned), creation).Status)
}

func (p twoAdmins) useVersion(version string) {
	p.T.Helper()
	p.bob.Must("PUT /deployments/app/resources/first", with(devtest.Resource("first", "note", nil), "version", version))
}

func TestWhoeverAddedAndApprovedAVersionIsAnAuthorOfItsAdoption(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.bob.Must("POST /modules/note/versions",
		object{"version": "1.1.0", "ref": p.module(map[string]string{"more.tf": "# One."})})
	p.ann.Must("POST /modules/note/versions/1.1.0/approve", nil)
	p.useVersion("1.1.0")
	assert.NotContains(t, p.authorReasons(p.PlayPlan("app", creation)), "admin", "two people have seen this version")

	p.ann.Release("note", "1.2.0", p.module(map[string]string{"more.tf": "# Two."}))
	p.useVersion("1.2.0")
	planned := p.PlayPlan("app", creation)
	p.ann.Refused("own_change", "POST "+approvalsPath(planned), nil)
	p.bob.Must(liftCall(planned), liftBody("authorship", "admin"))
	require.Equal(t, operation.Applied, p.PlayApply(p.ann.Approve(planned), creation).Status)
	p.bob.Must("PUT /deployments/app", with(p.definition(), "owner", "others"))
	assert.NotContains(t, p.authorReasons(p.PlayPlan("app", creation)), "admin", "a version is adopted once")

	p.serviceIdentity(p.ann).Must("POST /modules/note/versions",
		object{"version": "1.3.0", "ref": p.module(map[string]string{"more.tf": "# Three."})})
	p.ann.Must("POST /modules/note/versions/1.3.0/approve", nil)
	p.useVersion("1.3.0")
	assert.Equal(t, []string{`added and approved module "note" 1.3.0`},
		p.authorReasons(p.PlayPlan("app", creation))["admin"])
}

func TestALiftIsForOnePlanAndNeverForDirectAuthorship(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.moveZone(p.ann, "live")
	p.edit(p.bob, "two")
	planned := p.PlayPlan("app", creation)
	p.ann.Refused("direct_author", liftCall(planned), liftBody("authorship", "deployer"))
	p.bob.Refused("not_found", liftCall(planned), liftBody("authorship", "approver"))
	p.bob.Refused("invalid_input", liftCall(planned), with(liftBody("authorship", "admin"), "reason", " "))
	p.ann.Must("POST /grants",
		object{"principal": "user:newcomer", "role": "admin", "scope": object{"kind": "deployment", "name": "app"}})
	p.As("newcomer").Refused("forbidden", liftCall(planned), liftBody("authorship", "admin"))

	p.bob.Must(liftCall(planned), liftBody("authorship", "admin"))
	assert.Equal(t, 1, p.ann.Approve(p.PlayPlan("app", creation)).Review.Counted, "the same plan keeps it")
	p.ann.Refused("own_change", "POST "+approvalsPath(p.PlayPlan("app", devtest.Creating("b"))), nil)

	planned = p.PlayPlan("app", creation)
	p.bob.Must(liftCall(planned), liftBody("authorship", "admin"))
	p.edit(p.ann, "three")
	p.edit(p.ann, "two")
	p.ann.Refused("own_change", "POST "+approvalsPath(p.PlayPlan("app", creation)), nil)
}

func TestAnIndirectAuthorReleasesAPlanOnlyAfterALift(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1, "plan_gate": true})
	p.edit(p.bob, "two")
	waiting := p.bob.Start("app", aPlan)
	p.moveZone(p.ann, "live")
	release := "POST " + devtest.At(waiting, "release")
	p.ann.Refused("own_change", release, nil)
	p.bob.Must(liftCall(waiting), liftBody("authorship", "admin"))
	p.ann.Must(release, nil)
	p.play(creation)
	p.ann.Refused("own_change", "POST "+approvalsPath(waiting), nil)
}

var rejection = object{"decision": "reject", "comment": "Wrong size."}

func TestARejectionStandsWhileThePlannedChangesAreTheSame(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.edit(p.bob, "two")
	p.ann.Must("POST "+approvalsPath(p.PlayPlan("app", creation)), rejection)
	for _, edit := range []func(){
		func() { p.bob.Must("PUT /deployments/app", with(p.definition(), "description", "Reworded.")) },
		func() { p.edit(p.bob, "an input that changes nothing") },
		func() { p.moveZone(p.bob, "elsewhere") },
		func() { p.PlayPlan("app", devtest.Creating("something else")) },
	} {
		edit()
		planned := p.approver.Approve(p.PlayPlan("app", creation))
		p.bob.Refused("rejected", operations, devtest.ApplyOf(planned))
	}
	planned := p.latest()
	p.ann.Must("DELETE "+approvalsPath(planned), nil)
	p.bob.Must("PUT /deployments/app", p.definition())
	assert.Equal(t, operation.Applied, p.PlayApply(p.ann.Approve(p.PlayPlan("app", creation)), creation).Status)
}

func TestLaterReviewsShowEarlierRejectionsUntilAnApply(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	earlier := func(op operation.Detail) []struct {
		By        struct{ Name string }
		Comment   string
		Operation int
	} {
		return devtest.Answer[struct {
			Earlier []struct {
				By        struct{ Name string }
				Comment   string
				Operation int
			} `json:"earlier_rejections"`
		}](p.bob, "GET "+approvalsPath(op), nil).Earlier
	}
	p.edit(p.bob, "two")
	rejected := p.PlayPlan("app", devtest.Creating("large"))
	p.ann.Must("POST "+approvalsPath(rejected), rejection)
	assert.Empty(t, earlier(p.PlayPlan("app", devtest.Creating("large"))), "it is a vote on this plan")

	mended := p.PlayPlan("app", creation)
	shown := earlier(mended)
	require.Len(t, shown, 1)
	assert.Equal(t, []any{"admin", "Wrong size.", rejected.Number},
		[]any{shown[0].By.Name, shown[0].Comment, shown[0].Operation})
	p.Pass(time.Minute)
	require.Equal(t, operation.Applied, p.PlayApply(p.ann.Approve(mended), creation).Status)
	assert.Empty(t, earlier(p.PlayPlan("app", creation)))
}

func TestAnAdminLiftsARejectionOnlyOnceItsPersonIsAbsent(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.edit(p.serviceIdentity(p.ann), "two")
	planned := p.PlayPlan("app", creation)
	p.bob.Refused("not_found", liftCall(planned), liftBody("rejection", "admin"))
	p.ann.Must("POST "+approvalsPath(planned), rejection)
	p.bob.Approve(planned)
	p.Pass(2 * day)
	p.ann.Refused("own_change", liftCall(planned), liftBody("rejection", "admin"))
	p.Pass(2 * day)
	p.bob.Refused("not_absent", liftCall(planned), liftBody("rejection", "admin"))
	p.Pass(day)
	p.bob.Must(liftCall(planned), liftBody("rejection", "admin"))
	assert.Len(t, p.evidence("/deployments/app/evidence", "operation.loosened"), 1)
	again := p.PlayPlan("app", creation)
	assert.Empty(t, again.Holds, "planning again does not bring it back")

	p.ann.Must("POST "+approvalsPath(again), rejection)
	p.bob.Refused("rejected", operations, devtest.ApplyOf(again))
	p.Pass(3 * day)
	p.bob.Must(liftCall(again), liftBody("rejection", "admin"))
	assert.Equal(t, operation.Applied, p.PlayApply(p.bob.Approve(again), creation).Status)
}

func TestNobodyDisablesOrDemotesTheLastAdminWhoCanSignIn(t *testing.T) {
	s := newScene(t, object{"approvals": 1})
	grant := devtest.Answer[struct{ ID string }](s.admin, "POST /grants",
		object{"principal": "user:deployer", "role": "admin", "scope": object{"kind": "tenant"}})
	robot := s.serviceIdentity(s.admin)
	robot.Must("PUT /users/admin", object{"disabled": true})
	robot.Refused("last_admin", "PUT /users/deployer", object{"disabled": true})
	robot.Refused("last_admin", "DELETE /grants/"+grant.ID, nil)
}

func TestWhatWasNeverAppliedKeepsItsAuthorsWhenItIsClonedOrRestored(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.edit(p.ann, "never applied")
	p.bob.Must("POST /deployments/app/clone", object{"name": "twin"})
	assert.Contains(t, p.authorReasons(p.PlayPlan("twin", creation))["admin"][0], "cloned or restored")

	p.edit(p.bob, "in its place")
	require.Equal(t, operation.Applied, p.PlayApply(p.approver.Approve(p.PlayPlan("app", creation)), creation).Status)
	p.bob.Must("POST /deployments/app/revisions/1/restore", nil)
	assert.NotContains(t, p.authorReasons(p.PlayPlan("app", creation)), "admin", "that one has been applied")
	p.bob.Must("POST /deployments/app/revisions/2/restore", nil)
	p.ann.Refused("own_change", "POST "+approvalsPath(p.PlayPlan("app", creation)), nil)
}

func TestTwoWhoHaveBothEditedGoBackToWhatWasAppliedAndStartAgain(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.ann.Must("PUT /deployments/app", with(p.definition(), "description", "Reworded."))
	p.edit(p.bob, "two")
	assert.NotContains(t, p.authorReasons(p.PlayPlan("app", creation)), "admin", "a description reaches no plan")

	p.edit(p.ann, "three")
	assert.Len(t, p.authorReasons(p.PlayPlan("app", creation)), 2)
	p.ann.Must("POST /deployments/app/revisions/1/restore", nil)
	p.edit(p.bob, "three")
	assert.Equal(t, operation.Applied, p.PlayApply(p.ann.Approve(p.PlayPlan("app", creation)), creation).Status)
}

func TestNeitherANewAddressNorAnOutputShedsARejection(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	plan := func(outputs string) operation.Detail {
		added := devtest.Answer[struct{ Address string }](p.bob, "POST /deployments/app/resources",
			devtest.Resource("second", "note", nil))
		return p.PlayPlan("app", []byte(strings.NewReplacer(
			"terraform_data.this", added.Address+".terraform_data.this", `"planned_values"`, outputs+`"planned_values"`,
		).Replace(string(creation))))
	}
	p.ann.Must("POST "+approvalsPath(plan("")), rejection)
	p.bob.Must("DELETE /deployments/app/resources/second?mode=destroy", nil)
	assert.True(t, plan(`"output_changes": {"o": {"actions": ["create"], "after": 1}}, `).HeldBy("rejected"))
}

func TestARejectionThatWasStoredWithOnlyAFingerprintStandsToo(t *testing.T) {
	p := newTwoAdmins(t, object{"approvals": 1})
	p.edit(p.bob, "two")
	p.ann.Must("POST "+approvalsPath(p.PlayPlan("app", creation)), rejection)
	partition := deployment.Partition(devauth.Tenant, p.app().ID)
	for _, key := range []string{"review", "rejections"} {
		row, err := p.Store.Table.Get(t.Context(), partition, key)
		require.NoError(t, err)
		older := regexp.MustCompile(`"changes":"\w+",`).ReplaceAll(row.Data, nil)
		require.NotEqual(t, row.Data, older)
		p.Overwrite(partition, key, older)
	}
	p.bob.Must("PUT /deployments/app", with(p.definition(), "description", "Reworded."))
	assert.True(t, p.PlayPlan("app", creation).HeldBy("rejected"))
}
