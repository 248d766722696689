package deployment

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
)

// ExpiryTask is the kind of task that warns of a deployment's end date, and acts on it.
const ExpiryTask = "expire-deployment"

// Expiry says how far a deployment has come towards its end date. A new date starts it afresh.
type Expiry struct {
	// SetBy lists who has set the date or brought it forward. They are authors of the destroy.
	SetBy    []evidence.Actor `json:"set_by,omitempty"`
	WarnedAt time.Time        `json:"warned_at,omitzero"`
	// Operation is the latest plan or apply that the expiry has started.
	Operation int `json:"operation,omitempty"`
}

// HasExpired reports whether the deployment has an end date, and that has come.
func (s Summary) HasExpired(now time.Time) bool {
	return !s.ExpiresAt.IsZero() && !now.Before(s.ExpiresAt)
}

// HasHadNotice reports whether the warning about the end date was sent at least some time ago.
func (r Record) HasHadNotice(notice time.Duration, now time.Time) bool {
	return !r.Expiry.WarnedAt.IsZero() && !now.Before(r.Expiry.WarnedAt.Add(notice))
}

// EndDate is a request for an end date.
type EndDate struct {
	ExpiresAt time.Time `json:"expires_at" doc:"When a destroy is planned, after which the deployment is deleted."`
}

// SetEndDate gives a deployment an end date, or moves the one that it has. It makes no revision.
func (s *Service) SetEndDate(
	ctx context.Context, caller access.Caller, name string, request EndDate,
) (Deployment, error) {
	if request.ExpiresAt.IsZero() {
		return Deployment{}, problem.InField("expires_at", "give a time")
	}
	return s.changeEndDate(ctx, caller, name, func(e *edit) error { return e.setExpiry(ctx, request.ExpiresAt) })
}

// RemoveEndDate lets a deployment live on for good. It makes no revision.
func (s *Service) RemoveEndDate(ctx context.Context, caller access.Caller, name string) (Deployment, error) {
	return s.changeEndDate(ctx, caller, name, func(e *edit) error {
		env, err := s.Environments.Lookup(ctx, e.record.Tenant, e.record.Environment)
		e.expiresAt = time.Time{}
		if err != nil || env.Gates.LongestLife() == 0 || e.record.ExpiresAt.IsZero() {
			return err
		}
		return e.loosen("remove an end date there, because it has a longest life", "removed_end_date", e.record.ExpiresAt)
	})
}

// changeEndDate checks nothing else about the deployment, so that one which could not be saved can still be kept.
func (s *Service) changeEndDate(
	ctx context.Context, caller access.Caller, name string, change func(*edit) error,
) (Deployment, error) {
	record, err := s.Records.Open(ctx, caller, name, access.Deployer)
	if err != nil {
		return Deployment{}, err
	}
	var content Content
	record, err = s.prepareThenCommit(ctx, record, func(before Record) (_ func(*Tx) error, err error) {
		if err := before.Authorize(caller, access.Deployer); err != nil {
			return nil, err
		}
		content, err = s.Records.Content(ctx, before, before.Pin())
		if err != nil {
			return nil, err
		}
		e := s.newEdit(caller, before, content)
		return func(tx *Tx) error {
			e.saveUnrevised(tx)
			return nil
		}, change(e)
	})
	if err != nil {
		return Deployment{}, err
	}
	return show(record, content)
}

// setExpiry gives the deployment an end date. The zero time keeps the one that it has, or leaves it to the environment
// that the deployment is coming into.
func (e *edit) setExpiry(ctx context.Context, requested time.Time) error {
	requested = requested.UTC().Truncate(time.Second)
	now, current := e.Records.ledger.Now(), e.record.ExpiresAt
	isChosen := !requested.IsZero() && !requested.Equal(current)
	arrives := e.before.Environment != e.content.Environment
	if !isChosen && !arrives {
		return nil
	}
	env, err := e.Environments.Lookup(ctx, e.record.Tenant, e.content.Environment)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return err // A missing environment is reported for its own field.
	}
	born := e.record.CreatedAt
	if arrives {
		born = now
	}
	latest := born.Add(env.Gates.LongestLife()).Truncate(time.Second)
	isTooLate := func(end time.Time) bool { return env.Gates.LongestLife() != 0 && end.After(latest) }
	switch {
	case !isChosen && current.IsZero() && env.Gates.DefaultLife() != 0:
		e.expiresAt = now.Add(env.Gates.DefaultLife()).Truncate(time.Second)
	case !isChosen && isTooLate(current):
		e.expiresAt = latest
	case isChosen && !requested.After(now):
		return problem.InField("expires_at", "this time has passed; give a later one, or plan a destroy now")
	case isChosen:
		e.expiresAt = requested
	}
	// A deployer can move a deployment into an environment whose default gives it a date.
	isNew := e.before.Environment == ""
	e.setsEndDate = (isChosen || !isNew) && !e.expiresAt.IsZero() && (current.IsZero() || e.expiresAt.Before(current))
	if isChosen && isTooLate(requested) && (arrives || !e.setsEndDate) {
		return e.loosen(fmt.Sprintf("let a deployment live past %s, where the longest life of %s ends",
			latest.Format("2006-01-02 15:04 MST"), wording.Count(env.Gates.LongestLifeHours, "hour")), "expires_at", requested)
	}
	return nil
}

func (e *edit) saveExpiry(tx *Tx) {
	d := &tx.Deployment
	if d.ExpiresAt.Equal(e.expiresAt) {
		return
	}
	if d.Expiry.Operation != 0 && d.DestroyPlanned {
		d.SetUnderReview(0, false)
	}
	setBy := d.Expiry.SetBy
	if e.setsEndDate && !slices.Contains(setBy, e.caller.Actor()) {
		setBy = append(slices.Clip(setBy), e.caller.Actor())
	}
	tx.Record(evidence.Event{
		Actor: e.caller.Actor(), Action: "deployment.end_date_changed", Subject: d.Name,
		Detail: struct {
			Before time.Time `json:"before,omitzero"`
			After  time.Time `json:"after,omitzero"`
		}{d.ExpiresAt, e.expiresAt},
	})
	d.ExpiresAt, d.Expiry = e.expiresAt, Expiry{}
	if !d.ExpiresAt.IsZero() {
		d.Expiry.SetBy = setBy
		tx.FollowUp(ExpiryTask, d.Tenant, d.ID)
	}
	tx.WakeNow()
	tx.Save()
}
