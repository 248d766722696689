package operation

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/resolution"
	"github.com/plangate/plangate/handler/internal/terraform/scopecheck"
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
	job, err := s.assemble(ctx, st.subject)
	if err == nil {
		err = s.requireUsable(ctx, st.deployment, job)
	}
	if err == nil {
		err = s.equip(ctx, st.subject, &job)
	}
	if err != nil && !problem.IsRefusal(err) {
		return protocol.ClaimAnswer{}, err
	}
	unusable := err
	sub, err := s.take(ctx, st, func(tx *deployment.Tx, op *record) error {
		event, err := op.claim(st.run, key, tx.Now)
		op.allowArchives(job.archives()...)
		op.Bundles = job.guardrails.Bundles()
		tx.Record(event)
		if err == nil && unusable != nil {
			tx.Record(op.end(Failed, unusable.Error(), tx.Now))
		}
		return err
	})
	switch {
	case err != nil:
		return protocol.ClaimAnswer{}, err
	case unusable != nil:
		s.tell(ctx, sub)
		return protocol.ClaimAnswer{}, unusable
	case sub.op.Status != Planning:
		return protocol.ClaimAnswer{}, sub.op.notNow("claimed")
	}
	return s.answerClaim(sub, st.keys, job)
}

func (s *Service) answerClaim(sub subject, k keys, m materials) (answer protocol.ClaimAnswer, err error) {
	op, h := sub.op, sub.handle()
	job := protocol.Job{
		Title:        op.Title(),
		DeploymentID: sub.deployment.ID,
		Kind:         op.Kind,
		Destroy:      op.Destroy,
		Replace:      op.Replace,
		Engine:       op.Pins.Engine,
		Backend:      op.Backend,
		Root:         m.Root,
		RedactionKey: k.redaction(),
		Deadline:     op.deadline(s.Timing),
		Preview:      op.Preview,
		Source:       m.Source,
		Download:     m.download,
		Kept:         m.kept,
		Guardrails:   m.guardrails,
		ExpectState:  sub.deployment.ExpectsState(),
		OwnStateKey:  state.Key(sub.deployment.Tenant, sub.deployment.ID),
	}
	switch op.Kind {
	case Drift:
		job.Kind = protocol.Plan
	case protocol.Unlock:
		job.StateLock = op.StateLock
	default:
	}
	// Counted from the claim, so that repeating the claim never extends it.
	expires := op.ClaimedAt.Add(min(envelopeLifetime, s.Timing.Plan))
	answer = protocol.ClaimAnswer{
		Nonce:            k.nonce(h, op.Session.Spent),
		HeartbeatSeconds: int(s.Timing.Heartbeat / time.Second),
	}
	answer.Credentials, err = protocol.Seal(*op.Session.Key, h.String(), protocol.PurposeCredentials, expires,
		m.Credentials)
	if err != nil {
		return protocol.ClaimAnswer{}, err
	}
	answer.Input, err = protocol.Seal(*op.Session.Key, h.String(), protocol.PurposeInput, expires, job)
	return answer, err
}

// materials are an operation's pins with their content and secrets.
type materials struct {
	deployment.Build
	content deployment.Content
	// credentials are by alias.
	credentials map[string]connection.Credential
	download    *protocol.Download
	kept        resolution.Resolution
	guardrails  protocol.Guardrails
}

func (s *Service) assemble(ctx context.Context, sub subject) (m materials, err error) {
	d := sub.deployment
	m.content, err = s.Records.Content(ctx, d, sub.op.Content)
	if err != nil {
		return materials{}, err
	}
	if sub.op.Kind == protocol.Validate {
		m.content = m.content.WithoutSecrets()
	}
	m.credentials = map[string]connection.Credential{}
	for alias, pin := range sub.op.Pins.Connections {
		m.credentials[alias], err = s.Connections.Open(ctx, d.Tenant, pin)
		if err != nil {
			return materials{}, err
		}
	}
	m.Build, err = s.Deployments.Build(ctx, d.Tenant, m.content, m.credentials)
	return m, err
}

// equip adds what only a claim needs: where to get the engine, the guardrails, and what has been resolved before.
func (s *Service) equip(ctx context.Context, sub subject, m *materials) error {
	tenant := sub.deployment.Tenant
	settings, err := s.Tenants.Lookup(ctx, tenant)
	if err != nil {
		return err
	}
	if reviewed, ok := settings.Reviewed(sub.op.Pins.Engine); ok {
		m.download = &protocol.Download{Checksums: reviewed.Checksums, Mirror: reviewed.Mirror}
	}
	if sub.op.plans() {
		m.guardrails, err = s.Guardrails.ForRunner(ctx, tenant, sub.asCase().Subject)
		if err != nil {
			return err
		}
	}
	m.kept = m.Approved
	for _, digest := range slices.Compact(slices.Clone(sub.op.Kept)) {
		earlier, err := s.Artifacts.Resolution(ctx, tenant, digest)
		if err != nil {
			return err
		}
		m.kept = m.kept.Before(earlier)
	}
	return nil
}

// archives lists the commits and packages that the job names.
func (m materials) archives() []string {
	digests := packagesOf(m.kept.Modules)
	for _, call := range m.Root.Calls {
		digests = append(digests, call.Archive)
	}
	if m.Source != nil {
		digests = append(digests, m.content.Checkout.Archive)
	}
	return digests
}

// limits returns what each alias may touch.
func (m materials) limits() scopecheck.Limits {
	aliases := m.content.AllAliases()
	limits := scopecheck.Limits{Default: m.content.State.Alias, Calls: m.content.AliasesByCall(), Handwritten: m.Source != nil}
	for _, name := range slices.Sorted(maps.Keys(aliases)) {
		alias, credential := aliases[name], m.credentials[name]
		limits.Aliases = append(limits.Aliases, scopecheck.Alias{
			Name: name, Provider: alias.Provider, ReadOnly: alias.Access == deployment.ReadOnly,
			Connection: credential.Name, Subscription: credential.Settings["subscription_id"], Groups: credential.ResourceGroups,
			ProviderAlias: slices.Contains(m.content.ProviderAliases, name),
		})
	}
	return limits
}

// requireUsable refuses a claim if one of the job's connections has been disabled or limited since it was queued.
func (s *Service) requireUsable(ctx context.Context, d deployment.Record, m materials) error {
	for _, credential := range m.credentials {
		if err := credential.Allow(connection.Use{Environment: d.Environment}); err != nil {
			return err
		}
	}
	return s.verifyRepository(ctx, d, m.content, requester{})
}
