package proof

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/go-jose/go-jose/v4"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/runner/callback"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

// patiently repeats a call that failed for a passing reason, as clients and runners do.
func patiently(call func() error) (err error) {
	for range 20 {
		err = call()
		if p, ok := problem.As(err); err == nil || ok && p.Kind < problem.Internal && p.Kind != problem.Busy {
			break
		}
	}
	return err
}

// insist makes a call until it is answered. If an earlier try took effect, the answer says so, and that is success.
func insist(p devtest.Person, call string, body, out any) error {
	tries := 0
	err := patiently(func() error {
		tries++
		return p.Try(call, body, out)
	})
	if tries > 1 && slices.Contains([]string{"name_taken", "wrong_status"}, problem.Code(err)) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", call, err)
	}
	return nil
}

// furnish gives a tenant what a deployment needs.
func (f *fleet) furnish(tenant string) error {
	admin := f.as(tenant, "author")
	return errors.Join(
		insist(admin, "POST /environments", object{"name": "test"}, nil),
		insist(admin, "POST /runners", object{"name": "local", "kind": "local"}, nil),
		insist(admin, "POST /connections", object{"name": "cloud", "kind": "env", "secrets": object{"TOKEN": "a-long-token"}},
			nil),
		insist(admin, "POST /modules", object{"name": "note", "repository": object{"url": repositoryURL}}, nil),
		insist(admin, "POST /modules/note/versions", object{"ref": "v1.0.0"}, nil),
		insist(admin, "POST /modules/note/versions/1.0.0/approve", nil, nil),
	)
}

// journey is one deployment's way from creation to apply.
type journey struct {
	*fleet
	tenant, name, id string
	// plan and result replace what its runs report by default.
	plan   json.RawMessage
	result protocol.Result
	// applied counts the runs that got a grant, and so would have applied.
	applied atomic.Int64
	// claimed is the answer to the latest claim, which was for ticket.
	claimed protocol.ClaimAnswer
	ticket  protocol.Ticket
}

func (j *journey) create() error {
	request := devtest.Definition("test")
	request["name"], request["connections"] = j.name, object{"main": object{"connection": "cloud"}}
	request["resources"] = []object{devtest.Resource("first", "note", object{"password": "a-long-password"})}
	var d deployment.Deployment
	author := j.as(j.tenant, "author")
	err := errors.Join(insist(author, "POST /deployments", request, nil),
		insist(author, "GET /deployments/"+j.name, nil, &d))
	j.id = d.ID
	return err
}

// ship plans and applies, and calls pause after each step.
func (j *journey) ship(pause func()) error {
	planned, err := j.operate(operation.Request{Kind: protocol.Plan}, operation.Planned)
	if err != nil {
		return err
	}
	pause()
	early := insist(j.as(j.tenant, "author"), "POST /deployments/"+j.name+"/operations", devtest.ApplyOf(planned), nil)
	if problem.Code(early) != "approval_required" {
		return fmt.Errorf("an apply was not refused for want of an approval: %w", early)
	}
	if err := insist(j.as(j.tenant, "reviewer"), "POST "+devtest.At(planned, "approvals"), nil, nil); err != nil {
		return err
	}
	_, err = j.operate(devtest.ApplyOf(planned), operation.Applied)
	pause()
	return err
}

func (j *journey) hurry() error { return j.ship(func() {}) }

// operate starts an operation, and plays every run that is dispatched for it. It runs the timers only if none is.
func (j *journey) operate(request operation.Request, want operation.Status) (op operation.Detail, err error) {
	author, key := j.as(j.tenant, "author"), store.NewID()
	if err := insist(author.With("Idempotency-Key", key), "POST /deployments/"+j.name+"/operations",
		request, &op); err != nil {
		return op, err
	}
	return j.finish(op, want)
}

// runTimers ignores their errors, because a task that meets a fault is tried again at the next tick.
func (j *journey) runTimers() { _ = j.tick() }

func (j *journey) finish(op operation.Detail, want operation.Status) (operation.Detail, error) {
	author := j.as(j.tenant, "author")
	handle := fmt.Sprintf("%s.%s.%d", base64.RawURLEncoding.EncodeToString([]byte(j.tenant)), j.id, op.Number)
	for minutes := 0; op.Run.ID == "" && minutes < 5; minutes++ {
		j.runTimers()
		if err := insist(author, "GET "+devtest.At(op), nil, &op); err != nil {
			return op, err
		}
	}
	for _, r := range j.ci.of(handle) {
		if err := j.play(r); err != nil && problem.Code(err) != "wrong_run" {
			return op, fmt.Errorf("the run of %s: %w", op.Title(), err)
		}
	}
	if err := insist(author, "GET "+devtest.At(op), nil, &op); err != nil || op.Status != want {
		return op, errors.Join(err, fmt.Errorf("%s is %s: %s", op.Title(), op.Status, op.Message))
	}
	return op, nil
}

func (j *journey) play(r run) error {
	ctx := j.tb.Context()
	service, err := callback.New(r.ticket.URL, r.ticket.Handle,
		callback.TokenFunc(func(context.Context) (string, error) { return r.id, nil }))
	if err != nil {
		return err
	}
	service.RetryTimeout = 0
	var (
		claimed protocol.ClaimAnswer
		judged  protocol.PlanAnswer
	)
	report, result := planFor(j.name), j.result
	result.Outcome = protocol.Succeeded
	if j.plan != nil {
		report.Plan = j.plan
	}
	steps := []func() error{
		func() (err error) {
			claimed, err = service.Claim(ctx, r.ticket.Nonce, devtest.Key().Public())
			return err
		},
		func() error { _, err := service.Heartbeat(ctx); return err },
		func() (err error) { judged, err = service.Plan(ctx, claimed.Nonce, report); return err },
	}
	for _, step := range steps {
		if err := patiently(step); err != nil {
			return err
		}
	}
	j.claimed, j.ticket = claimed, r.ticket
	if judged.Grant == "" {
		return nil
	}
	j.applied.Add(1)
	return patiently(func() error { return service.Result(ctx, judged.Nonce, result) })
}

// check returns what does not hold of a finished journey.
func (j *journey) check() error {
	author := j.as(j.tenant, "author")
	var (
		d                  deployment.Deployment
		version            struct{ Status string }
		keys               jose.JSONWebKeySet
		own, all, theApply audit.Document
	)
	if err := errors.Join(
		author.Try("GET /connections/cloud", nil, nil), author.Try("GET /modules/note/versions/1.0.0", nil, &version),
		author.Try("GET /deployments/"+j.name, nil, &d),
		author.Try("GET /evidence/export", nil, &all),
		author.Try("GET /evidence/export?deployment="+j.name, nil, &own),
		author.Try("GET /deployments/"+j.name+"/operations/2/bundle", nil, &theApply),
		author.Try("GET /evidence/keys", nil, &keys),
	); err != nil {
		return err
	}
	var faults []error
	must := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	must(version.Status == "approved", "the module version is %s", version.Status)
	must(j.applied.Load() == 1, "%d runs applied", j.applied.Load())
	must(d.Running == 0 && d.Operations == 2, "#%d holds the lock, after %d operations", d.Running, d.Operations)
	must(d.Status == deployment.StatusApplied && d.Revision.Number == 1, "it is %s at revision %d", d.Status,
		d.Revision.Number)
	for _, document := range []audit.Document{own, all, theApply} {
		_, broken := audit.Verify(document, keys)
		must(len(broken) == 0, "the evidence is broken: %v", broken)
	}
	var approved string
	grants := 0
	for _, entry := range own.Entries {
		var detail struct {
			Fingerprint string
			Gates       struct{ Fingerprint string }
		}
		_ = json.Unmarshal(entry.Detail, &detail) // Entries of other actions have other details.
		switch entry.Action {
		case "operation.approved":
			approved = detail.Fingerprint
		case "operation.granted":
			grants++
			must(approved != "" && approved == detail.Gates.Fingerprint, "a grant has no approval of its fingerprint")
		}
	}
	must(grants == 1, "there are %d grants", grants)
	return errors.Join(faults...)
}
