package module

import (
	"context"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// Verdict is an approval of a pending version.
type Verdict struct {
	Reason string
	// Resolution is the number of the one that the approver has reviewed.
	Resolution *int
}

// Approve lets deployments use a pending version. The reason may be empty, here and in the other decisions.
func (s *Service) Approve(ctx context.Context, caller access.Caller, name, version string, v Verdict) (Version, error) {
	return s.decide(ctx, caller, name, version, Approved, v)
}

// Deprecate warns the users of an approved version.
func (s *Service) Deprecate(ctx context.Context, caller access.Caller, name, version, reason string) (Version, error) {
	return s.decide(ctx, caller, name, version, Deprecated, Verdict{Reason: reason})
}

// Revoke withdraws a version for good, or turns down a pending one.
func (s *Service) Revoke(ctx context.Context, caller access.Caller, name, version, reason string) (Version, error) {
	return s.decide(ctx, caller, name, version, Revoked, Verdict{Reason: reason})
}

// decide moves a version to a status. Repeating a decision changes nothing, so a lost answer can be asked for again.
func (s *Service) decide(
	ctx context.Context, caller access.Caller, name, version string, status Status, verdict Verdict,
) (Version, error) {
	r, err := s.toDecide(ctx, caller, name, version, verdict.Reason)
	if err != nil {
		return Version{}, err
	}
	r, err = s.change(ctx, caller.Tenant, r.key(), func(tx *evidence.Tx, r *record) (err error) {
		if r.Status == status {
			return nil
		}
		decision := Decision{By: caller.Actor(), At: tx.Now, Reason: verdict.Reason}
		if status == Approved && r.Status == Pending {
			if err := r.checkSeen(verdict.Resolution); err != nil {
				return err
			}
			if err := s.approveFirst(ctx, tx, caller, r, decision); err != nil {
				return err
			}
		}
		r.Release, err = r.moveTo(status, decision)
		if err != nil {
			return err
		}
		r.put(tx, caller.Actor(), string(status))
		return s.putLatest(ctx, tx, caller.Tenant, *r)
	})
	if err != nil {
		return Version{}, err
	}
	return s.reviewed(ctx, caller.Tenant, r)
}

// checkSeen refuses an approval that may be meant for a resolution which has been replaced.
func (r record) checkSeen(seen *int) error {
	first := r.first()
	switch {
	case seen != nil && *seen != first.Number:
		return problem.New(problem.Conflict, "wrong_status",
			"Module %s has the resolution %d, not %d. Review the version again.", r.Release, first.Number, *seen)
	case seen == nil && first.complete() && r.ResolvedAgain:
		return problem.InField("resolution",
			"the version was resolved again after it was added; review its resolution %d, and give that number", first.Number)
	default:
		return nil
	}
}

// approveFirst approves a pending version's resolution, and notes the version that its review compares with.
func (s *Service) approveFirst(
	ctx context.Context, tx *evidence.Tx, caller access.Caller, r *record, decision Decision,
) error {
	v, err := s.reviewed(ctx, caller.Tenant, *r)
	if err != nil {
		return err
	}
	if err := s.approveResolution(ctx, tx, caller, r, v, decision); err != nil {
		return err
	}
	r.Since = v.Review.Since
	return s.requireSecondPerson(ctx, caller, r.Release, r.Submission.By)
}

// ApproveResolution lets deployments move to the proposed resolution of an approved version. None moves by itself.
func (s *Service) ApproveResolution(
	ctx context.Context, caller access.Caller, name, version string, number int, reason string,
) (Version, error) {
	r, err := s.toDecide(ctx, caller, name, version, reason)
	if err != nil {
		return Version{}, err
	}
	r, err = s.change(ctx, caller.Tenant, r.key(), func(tx *evidence.Tx, r *record) error {
		if current := r.current(); current.Number == number && current.Status == ResolutionApproved {
			return nil
		}
		proposal, proposed := r.proposal()
		if !proposed || proposal.Number != number || r.Status == Revoked {
			return problem.New(problem.Conflict, "wrong_status", "Module %s, which is %s, has no proposed resolution %d. "+
				"Read the version again. A pending version's resolution is approved with it.", r.Release, r.Status, number)
		}
		v, _, err := s.version(ctx, caller.Tenant, *r, proposal)
		if err != nil {
			return err
		}
		decision := Decision{By: caller.Actor(), At: tx.Now, Reason: reason}
		if err := s.approveResolution(ctx, tx, caller, r, v, decision); err != nil {
			return err
		}
		r.put(tx, caller.Actor(), "resolution_approved")
		return nil
	})
	if err != nil {
		return Version{}, err
	}
	return s.reviewed(ctx, caller.Tenant, r)
}

// approveResolution approves the record's last resolution, with which v was read, and notes the calls that it makes.
func (s *Service) approveResolution(
	ctx context.Context, tx *evidence.Tx, caller access.Caller, r *record, v Version, decision Decision,
) error {
	if len(v.Blockers) > 0 {
		return problem.New(problem.Conflict, "version_blocked",
			"Module %s cannot be approved.\n%s", r.Release, lines(v.Blockers))
	}
	own := Pin{Module: r.Module, Version: r.Version}
	for _, called := range v.Calls {
		key := callerKey(called, own)
		if _, _, err := store.Read[Pin](ctx, tx.Tx, key); err != nil {
			return err
		}
		tx.Put(key, own)
	}
	if len(r.Resolutions) == 0 {
		return nil
	}
	last := &r.Resolutions[len(r.Resolutions)-1]
	last.Status, last.Approval = ResolutionApproved, &decision
	return s.requireSecondPerson(ctx, caller, r.Release, last.Request.By)
}

// toDecide returns a version on which the caller may decide.
func (s *Service) toDecide(ctx context.Context, caller access.Caller, name, version, reason string) (record, error) {
	if err := caller.Require(access.ModuleOwner, access.Module(name)); err != nil {
		return record{}, err
	}
	var faults problem.Fields
	checkText("reason", reason, &faults)
	if len(faults) > 0 {
		return record{}, faults.Err()
	}
	return s.record(ctx, caller.Tenant, name, version)
}

// requireSecondPerson refuses a caller who is, or may be, the given actor, if the tenant wants someone else to approve.
func (s *Service) requireSecondPerson(
	ctx context.Context, caller access.Caller, release Release, by evidence.Actor,
) error {
	settings, err := s.tenants.Lookup(ctx, caller.Tenant)
	if err != nil || !settings.SeparateModuleApprover {
		return err
	}
	switch submitter, err := s.accounts.SubjectOf(ctx, caller.Tenant, by); {
	case err != nil:
		return err
	case submitter == "":
		return problem.New(problem.Conflict, "unlinked_pusher",
			"%s (%s) pushed the tag of module %s, and this tenant wants a second person to approve it. "+
				"Ask a Plangate admin to link that account to a user who has signed in.", by.Name, by.ID, release)
	case caller.Actor().MayBe(evidence.Actor{ID: submitter, TokenMaker: by.TokenMaker}):
		return problem.New(problem.Forbidden, "self_approval",
			"You added or resolved module %s, yourself or by a token that you made, and this tenant wants a second "+
				"person to approve it. Ask another module owner.", release)
	default:
		return nil
	}
}

// putLatest records the module's latest version, given a change that the store does not hold yet.
func (s *Service) putLatest(ctx context.Context, tx *evidence.Tx, tenant string, changed record) error {
	records, err := s.records(ctx, tenant, changed.Module)
	if err != nil {
		return err
	}
	highest, _ := find(records, func(r record) bool {
		if r.Version == changed.Version {
			r = changed
		}
		return r.Status == Approved && !isPrerelease(r.Version)
	})
	key := store.Key(latestRow, changed.Module)
	if _, _, err := store.Read[latest](ctx, tx.Tx, key); err != nil {
		return err
	}
	tx.Put(key, latest{Module: changed.Module, Version: highest.Version})
	return nil
}
