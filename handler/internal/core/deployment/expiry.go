package deployment

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/wording"
	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/environment"
	"github.com/plangate/plangate/handler/internal/storage/evidence"
	"github.com/plangate/plangate/handler/internal/storage/store"
)

// ExpiryTask is the kind of task that warns of a deployment's end date, and acts on it.
const ExpiryTask = "expire-deployment"

// Expiry says how far a deployment has come towards its end date. A new date starts it afresh.
type Expiry struct {
	// SetBy lists who has set the date or brought it forward. They are authors of the destroy.
	SetBy    []evidence.Actor `json:"set_by,omitempty"`
	SetAt    time.Time        `json:"set_at,omitzero"`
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

// WithNewNotice returns a row of a backup as it is to be restored. The end date may have been put off since the backup,
// so an expiry that has begun starts afresh, with a new warning.
func WithNewNotice(tenant, partition string, row store.Row, now time.Time) (store.Row, error) {
	if row.Key != recordRow || !strings.HasPrefix(partition, store.Prefix(tenant, Noun)) {
		return row, nil
	}
	d, err := store.Decode[Record](row.Data)
	if err != nil || d.Expiry.WarnedAt.IsZero() {
		return row, err
	}
	d.Expiry = Expiry{SetBy: d.Expiry.SetBy, SetAt: now}
	row.Data, err = store.Encode(d)
	return row, err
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
	isChosen := !requested.IsZero() && !requested.Equal(e.record.ExpiresAt)
	arrives := e.before.Environment != e.content.Environment
	if !isChosen && !arrives {
		return nil
	}
	env, err := e.Environments.Lookup(ctx, e.record.Tenant, e.content.Environment)
	if err != nil && !problem.Is(err, problem.NotFound) {
		return err // A missing environment is reported for its own field.
	}
	if isChosen {
		return e.chooseEndDate(requested, env.Gates.Expiry, arrives)
	}
	e.takeEnvironmentsEndDate(env.Gates.Expiry)
	return nil
}

// chooseEndDate takes the caller's date. A date that is put off is limited from the deployment's creation, so that no
// move between environments renews its life. Any other date of a deployment that stays only makes that life shorter.
func (e *edit) chooseEndDate(date time.Time, limits environment.Expiry, arrives bool) error {
	now := e.Records.ledger.Now()
	if !date.After(now) {
		return problem.InField("expires_at", "this time has passed; give a later one, or plan a destroy now")
	}
	e.expiresAt = date
	e.setsEndDate = e.record.ExpiresAt.IsZero() || date.Before(e.record.ExpiresAt)
	start := e.record.CreatedAt
	if e.setsEndDate {
		start = now
	}
	latest := start.Add(limits.LongestLife())
	if limits.LongestLife() == 0 || !date.After(latest) || e.setsEndDate && !arrives {
		return nil
	}
	// The limit is that of the environment which the deployment is coming into.
	if name := e.content.Environment; !e.caller.Has(access.Admin, access.Environment(name)) {
		return problem.New(problem.Forbidden, "admin_required", "A deployment in %q lives at most %s, which for this one "+
			"is until %s. Ask an admin of %[1]q for a later date.", name, wording.Count(limits.LongestLifeHours, "hour"),
			latest.UTC().Format("2006-01-02 15:04 MST"))
	}
	e.note("deployment.loosened", map[string]any{"expires_at": date})
	return nil
}

// takeEnvironmentsEndDate gives a deployment that comes into an environment the default date there, or cuts the date
// that it has down to the longest life.
func (e *edit) takeEnvironmentsEndDate(limits environment.Expiry) {
	now, current := e.Records.ledger.Now().Truncate(time.Second), e.record.ExpiresAt
	switch latest := now.Add(limits.LongestLife()); {
	case current.IsZero() && limits.DefaultLife() != 0:
		e.expiresAt = now.Add(limits.DefaultLife())
	case limits.LongestLife() != 0 && current.After(latest):
		e.expiresAt = latest
	default:
		return
	}
	// Moving a deployment there is a way to set its date. Creating one there is not.
	e.setsEndDate = e.before.Environment != ""
}

func (e *edit) saveExpiry(tx *Tx) {
	d := &tx.Deployment
	if d.ExpiresAt.Equal(e.expiresAt) {
		return
	}
	tx.Record(evidence.Event{
		Actor: e.caller.Actor(), Action: "deployment.end_date_changed", Subject: d.Name,
		Detail: struct {
			Before time.Time `json:"before,omitzero"`
			After  time.Time `json:"after,omitzero"`
		}{d.ExpiresAt, e.expiresAt},
	})
	next := Expiry{SetBy: slices.Clip(d.Expiry.SetBy), SetAt: tx.Now}
	for _, setter := range append([]evidence.Actor{e.caller.Actor()}, e.fileAuthors...) {
		if e.setsEndDate && !slices.Contains(next.SetBy, setter) {
			next.SetBy = append(next.SetBy, setter)
		}
	}
	if e.expiresAt.IsZero() {
		next = Expiry{}
	}
	d.ExpiresAt, d.Expiry = e.expiresAt, next
	// Even without a date the task has work: it closes the review of a destroy that an earlier date has called for.
	tx.FollowUp(ExpiryTask, d.Tenant, d.ID)
	tx.WakeNow()
	tx.Save()
}
