package cli

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/cli/client"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
)

const (
	oneDeployment = "/deployments/{DEPLOYMENT}"
	operations    = oneDeployment + "/operations"
	oneOperation  = operations + "/{NUMBER}"
)

var (
	detach         = option(aSwitch, "detach", "start it, and do not wait for its end")
	idempotencyKey = option(aText, "idempotency-key", "a `key` with which a second run follows the first one's operation")
)

// starting describes a command that starts an operation and follows it.
func starting(kind, short, example string, flags ...field) call {
	return call{
		use: kind + " DEPLOYMENT", route: "POST " + operations, short: short, example: example,
		flags: append(flags, detach, idempotencyKey), fixed: object{"kind": kind}, run: startAndFollow,
	}
}

func runCalls() []call {
	const (
		upgradeHelp = "take the newest providers and modules that the code allows"
		replaceHelp = "`address` to replace although it has not changed; may be repeated"
	)
	applying := starting("apply", "Apply a reviewed plan", "41\n41 --wait\n41 --destroy\n--fresh\n"+
		"--fresh --upgrade --replace module.db.random_password.admin",
		flag(aSwitch, "fresh", "plan, hold that plan for review, and apply that very file"),
		flag(aSwitch, "destroy", "confirm that the plan destroys everything; with --fresh, plan that"),
		flag(aSwitch, "upgrade", "with --fresh: "+upgradeHelp), flag(repeats, "replace", "with --fresh: "+replaceHelp),
		flag(aSwitch, "wait", "wait for approvals and the window, rather than be refused"),
		flag(aText, "break-glass", "the `reason` to skip approvals and windows; takes the break-glass role"),
		option(aSwitch, "yes", "without a NUMBER, apply the plan under review and do not ask"))
	applying.use, applying.run = "apply DEPLOYMENT [NUMBER]", apply
	applying.long = "The runner plans afresh, and applies only if that equals plan NUMBER and passes the gates.\n" +
		"Without a NUMBER, it shows the plan under review and asks.\n\n" +
		"--fresh is for plans that never come out the same twice. Its runner keeps the plan while approvers decide,\n" +
		"for as long as the environment allows. Where no approval is needed, it applies at once and does not ask."
	return []call{
		starting("plan", "Plan a deployment, and show the review", "\n--destroy\n--upgrade\n--output json",
			flag(aSwitch, "destroy", "plan the removal of everything"),
			flag(aSwitch, "upgrade", upgradeHelp), flag(repeats, "replace", replaceHelp)),
		applying,
		starting("validate", "Check a deployment's code, without credentials", ""),
		starting("drift", "Look for changes made outside Plangate", ""),
	}
}

func startAndFollow(s *session) error {
	// A wrong address or token fails here at once, and not after the patience that a started operation deserves.
	if err := s.get(oneDeployment, nil); err != nil {
		return err
	}
	return s.start(object{})
}

func apply(s *session) error {
	_, named := s.args["NUMBER"]
	switch fresh := s.on("fresh"); {
	case fresh && named:
		return unusable("A fresh apply makes its own plan. Leave out the NUMBER, or --fresh.")
	case fresh:
		return startAndFollow(s)
	case s.on("upgrade") || len(s.texts("replace")) > 0:
		return unusable("--upgrade and --replace shape a plan. Give them to plan, or add --fresh.")
	}
	planned, err := s.readOperation()
	if err != nil {
		return err
	}
	if planned.Status == operation.InReview {
		return exit(exitHeld, "%s is a fresh apply, which applies its own plan once its gates are open.\n"+
			"To follow it: plangate operation follow %s", planned.Title(), reference(planned))
	}
	if !named {
		if _, err := s.showForDecision(planned); err != nil {
			return err
		}
	}
	// An apply is granted only for the same fingerprint, so that of an empty plan can change nothing.
	if !named && !s.on("yes") && !countsAsApplied(planned) {
		question := fmt.Sprintf("Apply %s?", planned.Title())
		if err := s.confirm(question, "Give the plan's number, or pass --yes."); err != nil {
			return err
		}
	}
	if named && planned.Plan != nil {
		s.note("Plan of %s: %s.", planned.Title(), counts(planned.Plan))
	}
	err = s.start(object{"plan": planned.Number})
	if planned.HeldBy(problem.Code(err)) && planned.MayWait() {
		return exit(exitHeld, "%v\nWith --wait, it starts by itself when that has passed.", err)
	}
	return err
}

// readOperation returns operation NUMBER, or without one that of the [latestPlan].
func (s *session) readOperation() (op operation.Detail, err error) {
	number, named := s.args["NUMBER"]
	if !named {
		var d deployment.Summary
		if err := s.get(oneDeployment, &d); err != nil {
			return op, err
		}
		latest, err := latestPlan(d)
		if err != nil {
			return op, err
		}
		number = strconv.Itoa(latest)
	}
	s.args["NUMBER"] = number
	return op, s.get(oneOperation, &op)
}

// latestPlan returns the number of the plan under review, or of an empty one, which nobody has to review.
func latestPlan(d deployment.Summary) (int, error) {
	switch last := d.LastApply; {
	case d.UnderReview != 0:
		return d.UnderReview, nil
	case last != nil && last.NoChanges && last.Revision == d.Revision.Number:
		return last.Operation, nil
	case len(d.Gated) > 0:
		return 0, exit(exitFailed, "%s has no plan under review. #%d waits at the gate before plan, "+
			"until an approver runs: plangate release %[1]s %[2]d", d.Name, slices.Max(d.Gated))
	case d.Running != 0:
		return 0, exit(exitFailed, "%s has no plan under review, and #%d is running. "+
			"To follow it: plangate operation follow %[1]s %[2]d", d.Name, d.Running)
	default:
		return 0, exit(exitFailed, "%s has no plan under review. Make one: plangate plan %[1]s", d.Name)
	}
}

func (s *session) start(body object) error {
	if err := s.fill(body); err != nil {
		return err
	}
	defer s.untilInterrupt()()
	var op operation.Detail
	err := s.api.With("Idempotency-Key", cmp.Or(s.text(idempotencyKey.name), rand.Text())).
		DoWithRetry(s.ctx, http.MethodPost, s.at(operations), body, &op, s.troubled)
	switch {
	case err != nil && (s.ctx.Err() != nil || client.IsTemporary(err)):
		s.note("It may have started. See: plangate operation list %s", s.args["DEPLOYMENT"])
		return err
	case err != nil:
		return err
	case !s.on(detach.name):
		return s.follow(op)
	case s.asJSON:
		return s.printJSON(op)
	default:
		s.line("%s is %s.", op.Title(), op.Status)
		s.note("Next: plangate operation follow %s", reference(op))
		return nil
	}
}

// untilInterrupt makes Ctrl-C end the session's context, until the function that it returns is called.
func (s *session) untilInterrupt() (stop func()) {
	s.ctx, stop = signal.NotifyContext(s.ctx, os.Interrupt, syscall.SIGTERM)
	return stop
}

func (s *session) troubled(err error) { s.note("Trying again: %v", err) }

// reference returns the arguments that name an operation.
func reference(op operation.Detail) string { return fmt.Sprintf("%s %d", op.Deployment, op.Number) }
