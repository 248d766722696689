package e2e

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/adapter/store/azure/azuretest"
	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/runner/callback"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func submission() protocol.PlanReport {
	return protocol.PlanReport{Plan: devtest.Creating("a"), SavedPlan: devtest.SavedPlan}
}

func errorOf[T any](_ T, err error) error { return err }

func TestASecondClaimIsRefused(t *testing.T) {
	s := newScene(t, "test")
	s.deployer.Start("app", aPlan)
	r := s.NextRunner()
	first := r.Nonce
	r.Claimed()
	other, err := protocol.NewKey()
	require.NoError(t, err)

	s.Unchanged(func() {
		devtest.Refusal(t, "nonce_refused", errorOf(r.Claim(t.Context(), first, other.Public())))
		devtest.Refusal(t, "wrong_status", errorOf(r.Claim(t.Context(), r.Nonce, other.Public())))
	})
}

func TestANonceWorksOnceExceptToRepeatALostAnswer(t *testing.T) {
	s := newScene(t, "test")
	op := s.deployer.Start("app", devtest.ApplyOf(s.approved()))
	r, ctx := s.NextRunner(), t.Context()
	claim := r.Nonce
	plan := r.Claimed().Nonce
	s.Unchanged(func() {
		r.Nonce = claim
		assert.Equal(t, plan, r.Claimed().Nonce, "the same claim gets the same answer")
		devtest.Refusal(t, "nonce_refused", errorOf(r.Plan(ctx, claim, submission())))
		devtest.Refusal(t, "nonce_refused", errorOf(r.Plan(ctx, "", submission())))
	})

	require.True(t, r.Submit(devtest.Creating("a")))
	result := r.Nonce
	s.Unchanged(func() {
		r.Nonce = plan
		assert.True(t, r.Submit(devtest.Creating("a")), "the same plan gets its grant again")
		swapped := protocol.PlanReport{Plan: devtest.Creating("a"), SavedPlan: strings.Repeat("cd", 32)}
		devtest.Refusal(t, "nonce_refused", errorOf(r.Plan(ctx, plan, swapped)))
		devtest.Refusal(t, "wrong_status", errorOf(r.Plan(ctx, result, swapped)))
		devtest.Refusal(t, "nonce_refused", errorOf(r.Claim(ctx, claim, devtest.Key().Public())))
	})

	r.Finish(success)
	s.Unchanged(func() {
		r.Finish(success)
		devtest.Refusal(t, "nonce_refused", r.Result(ctx, result, protocol.Result{Outcome: protocol.Failed}))
	})
	assert.Equal(t, operation.Applied, s.deployer.Reread(op).Status)
}

func TestOnlyTheDispatchedRunsTokenIsTaken(t *testing.T) {
	s := newScene(t, "test")
	s.deployer.Deploy("other", devtest.Definition("test"))
	s.deployer.Start("app", aPlan)
	ours := s.NextRunner()
	s.deployer.Start("other", aPlan)
	intruder, ctx := s.NextRunner().For(ours.Handle), t.Context()
	person, err := callback.New(s.URL, ours.Handle, callback.TokenFunc(func(context.Context) (string, error) {
		return s.admin.Token.Reveal(), nil
	}))
	require.NoError(t, err)

	s.Unchanged(func() {
		devtest.Refusal(t, "wrong_run", errorOf(intruder.Claim(ctx, ours.Nonce, devtest.Key().Public())))
		assert.True(t, problem.Is(errorOf(person.Claim(ctx, ours.Nonce, devtest.Key().Public())), problem.Unauthenticated))
		devtest.Refusal(t, "callback_refused", errorOf(ours.For(ours.Handle+"0").Heartbeat(ctx)))
	})
	ours.Claimed()
	s.Unchanged(func() {
		devtest.Refusal(t, "wrong_run", errorOf(intruder.Plan(ctx, ours.Nonce, submission())))
		devtest.Refusal(t, "wrong_run", errorOf(intruder.Heartbeat(ctx)))
		devtest.Refusal(t, "wrong_run", errorOf(intruder.Archive(ctx, ours.Job.Root.Calls[0].Archive)))
		devtest.Refusal(t, "wrong_run", intruder.Result(ctx, ours.Nonce, protocol.Result{Outcome: protocol.Failed}))
		devtest.Refusal(t, "not_found", errorOf(ours.Archive(ctx, devtest.SavedPlan)))
	})
}

func TestAnEnvelopeThatIsExpiredAlteredOrMisusedDoesNotOpen(t *testing.T) {
	s := newScene(t, "test")
	s.deployer.Start("app", aPlan)
	r := s.NextRunner()
	answer, err := r.Claim(t.Context(), r.Nonce, devtest.Key().Public())
	require.NoError(t, err)
	open := func(envelope, handle string, purpose protocol.Purpose, after time.Duration) error {
		return devtest.Key().Open(envelope, handle, purpose, s.Clock.Now().Add(after), new(json.RawMessage))
	}
	parts := strings.Split(answer.Input, ".")
	parts[3] = strings.Repeat("A", 8) + parts[3][8:]

	require.NoError(t, open(answer.Input, r.Handle, protocol.PurposeInput, 9*time.Minute))
	assert.Error(t, open(answer.Input, r.Handle, protocol.PurposeInput, 11*time.Minute))
	assert.Error(t, open(strings.Join(parts, "."), r.Handle, protocol.PurposeInput, 0))
	assert.Error(t, open(answer.Credentials, r.Handle, protocol.PurposeGrant, 0))
	assert.Error(t, open(answer.Input, r.Handle+"0", protocol.PurposeInput, 0))
}

func TestAPlanCannotBeApprovedOrAppliedBeforeItHasFinished(t *testing.T) {
	s := newScene(t, "test")
	op := s.deployer.Start("app", aPlan)
	r := s.NextRunner().Claimed()
	s.Unchanged(func() {
		s.approver.Refused("no_plan", "POST "+devtest.At(op, "approvals"), nil)
		s.deployer.Refused("no_plan", operations, devtest.ApplyOf(op))
		devtest.Refusal(t, "invalid_input", r.Result(t.Context(), r.Nonce, success))
	})
	r.Submit(devtest.Creating("a"))
	assert.Equal(t, "needs 1 approval", s.deployer.Reread(op).WaitingFor)
}

func TestAPlanIsAppliedOnce(t *testing.T) {
	s := newScene(t, "test")
	planned := s.approved()
	applied := s.PlayApply(planned, devtest.Creating("a"))
	require.Equal(t, operation.Applied, applied.Status)

	s.Unchanged(func() {
		s.deployer.Refused("plan_closed", operations, devtest.ApplyOf(planned))
		s.deployer.Refused("plan_closed", operations, devtest.ApplyOf(applied))
	})
	again := s.PlayPlan("app", devtest.Creating("a"))
	require.Equal(t, planned.Plan.Fingerprint, again.Plan.Fingerprint)
	s.deployer.Refused("approval_required", operations, devtest.ApplyOf(again))
	assert.Equal(t, operation.Used, s.deployer.Reread(planned).Review.Standing)
}

func TestOneOfTwentySimultaneousAppliesRuns(t *testing.T) {
	t.Parallel()
	azuretest.Each(t, func(t *testing.T, st store.Store) {
		s := setScene(devtest.New(t, devtest.Options{Store: st}), "test")
		planned := s.approved()
		codes := make([]string, 20)
		var racers sync.WaitGroup
		for i := range codes {
			racers.Go(func() {
				if err := s.deployer.Try(operations, devtest.ApplyOf(planned), nil); err != nil {
					codes[i] = "refused: " + problem.Code(err)
				}
			})
		}
		racers.Wait()

		assert.Equal(t, 19, strings.Count(strings.Join(codes, " "), "refused: deployment_busy"), codes)
		assert.Contains(t, codes, "")
		assert.Equal(t, 2, s.app().Operations)
		assert.True(t, s.NextRunner().Claimed().Submit(devtest.Creating("a")))
	})
}

func TestARepeatedIdempotencyKeyGivesTheSameOperation(t *testing.T) {
	s := newScene(t, "test")
	once := s.deployer.With("Idempotency-Key", "build 7")
	first := once.Start("app", aPlan)
	s.Unchanged(func() {
		assert.Equal(t, first.Number, once.Start("app", aPlan).Number)
		once.Refused("invalid_input", operations, aDestroy)
		s.deployer.Refused("deployment_busy", operations, aPlan)
	})
}

func TestAPlanThatErroredOrHasAnUnknownActionFails(t *testing.T) {
	s := newScene(t, "dev")
	for from, to := range map[string]string{
		`["create"]`: `["teleport"]`, `"format_version"`: `"errored":true,"format_version"`,
	} {
		op := s.PlayPlan("app", json.RawMessage(strings.Replace(string(devtest.Creating("a")), from, to, 1)))
		assert.Equal(t, operation.Failed, op.Status, to)
		s.approver.Refused("no_plan", "POST "+devtest.At(op, "approvals"), nil)
	}
}

func TestACanceledOperationIsNeverGranted(t *testing.T) {
	s := newScene(t, "test")
	planned := s.approved()

	unclaimed := s.deployer.Start("app", devtest.ApplyOf(planned))
	late := s.NextRunner()
	assert.Equal(t, operation.Canceled,
		devtest.Answer[operation.Detail](s.deployer, "POST "+devtest.At(unclaimed, "cancel"), nil).Status)
	devtest.Refusal(t, "wrong_status", errorOf(late.Claim(t.Context(), late.Nonce, devtest.Key().Public())))

	claimed := s.deployer.Start("app", devtest.ApplyOf(planned))
	r := s.NextRunner().Claimed()
	s.deployer.Must("POST "+devtest.At(claimed, "cancel"), nil)
	s.deployer.Refused("deployment_busy", operations, aPlan)
	beat, err := r.Heartbeat(t.Context())
	require.NoError(t, err)
	assert.True(t, beat.Cancel)
	assert.False(t, r.Submit(devtest.Creating("a")))
	assert.Equal(t, operation.Canceled, s.deployer.Reread(claimed).Status)
	assert.Equal(t, deployment.StatusNew, s.app().Status)
	s.deployer.Refused("wrong_status", "POST "+devtest.At(claimed, "cancel"), nil)
}
