package job

import (
	"context"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

const (
	maxClaimSize     = 16 << 10
	envelopeLifetime = 10 * time.Minute
)

// Claim gives an operation to the first run that proves itself, and hands it the job, sealed to that run's key.
func (s *Service) Claim(ctx context.Context, c Callback) (protocol.ClaimAnswer, error) {
	var claim protocol.Claim
	st, err := s.receive(ctx, c, protocol.StepClaim, maxClaimSize, &claim)
	if err != nil {
		return protocol.ClaimAnswer{}, err
	}
	if claim.Protocol != protocol.Version {
		return protocol.ClaimAnswer{}, problem.InField("protocol",
			"this service speaks version %d; use the runner of its own release", protocol.Version)
	}
	key, err := protocol.ParseKey(claim.PublicKey)
	if err != nil {
		return protocol.ClaimAnswer{}, err
	}
	m, err := s.gatherForClaim(ctx, st.Loaded)
	if err != nil && !problem.IsRefusal(err) {
		return protocol.ClaimAnswer{}, err
	}
	unusable := err
	loaded, err := s.commit(ctx, st, func(tx *operation.Tx, op *operation.Record) error {
		if err := tx.On(op).Claim(st.run, key); err != nil {
			return err
		}
		if unusable != nil {
			return tx.On(op).Fail(unusable.Error())
		}
		op.AllowArchives(m.archives()...)
		op.Bundles = m.guardrails.Bundles()
		return nil
	})
	switch {
	case err != nil:
		return protocol.ClaimAnswer{}, err
	case unusable != nil:
		return protocol.ClaimAnswer{}, unusable
	case loaded.Op.Status != operation.Planning:
		return protocol.ClaimAnswer{}, loaded.Op.WrongStatus("claimed")
	}
	return s.answerClaim(loaded, st.keys, m)
}

func (s *Service) answerClaim(
	loaded operation.Loaded, keys operation.Keys, m materials,
) (answer protocol.ClaimAnswer, err error) {
	op, h := loaded.Op, loaded.Handle()
	job := protocol.Job{
		Title:        op.Title(),
		DeploymentID: loaded.Deployment.ID,
		Kind:         op.Kind,
		Destroy:      op.Destroy,
		Replace:      op.Replace,
		Engine:       op.Pins.Engine,
		Backend:      op.Backend,
		Root:         m.Root,
		RedactionKey: keys.Redaction(),
		Deadline:     op.PlanDeadline(s.Timing),
		Preview:      op.Preview,
		ReadOnly:     op.Pins.ReadOnly,
		Source:       m.Source,
		Download:     m.download,
		Kept:         m.kept,
		Guardrails:   m.guardrails,
		Steps:        m.steps,
		OnlyFormat:   m.onlyFormat,
		ExpectState:  loaded.Deployment.ExpectsState(),
		OwnStateKey:  state.Key(loaded.Deployment.Tenant, loaded.Deployment.ID),
	}
	switch op.Kind {
	case operation.Drift:
		job.Kind, job.ReportInventory = protocol.Plan, true
	case protocol.Unlock:
		job.StateLock = op.StateLock
	default:
	}
	// Counted from the claim, so that repeating the claim never extends it.
	expires := op.ClaimedAt.Add(min(envelopeLifetime, s.Timing.Plan))
	answer = protocol.ClaimAnswer{
		Nonce:            keys.Nonce(h, op.Exchange.Spent),
		HeartbeatSeconds: int(s.Timing.Heartbeat / time.Second),
	}
	answer.Credentials, err = protocol.Seal(*op.Exchange.Key, h.String(), protocol.PurposeCredentials, expires,
		m.Credentials)
	if err != nil {
		return protocol.ClaimAnswer{}, err
	}
	answer.Input, err = protocol.Seal(*op.Exchange.Key, h.String(), protocol.PurposeInput, expires, job)
	return answer, err
}
