package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/plangate/plangate/handler/internal/core/gate"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/terraform/rules"
)

const approvals = oneOperation + "/approvals"

func voteCalls() []call {
	comment := flag(aText, "comment", "`text` for the evidence")
	return []call{
		{
			use: "review DEPLOYMENT [NUMBER]", route: "GET " + oneOperation + "/plan", example: "\n41 --output json",
			short: "Show a plan with its findings and votes", long: "Without a NUMBER, it shows the plan under review.",
			run: review,
		},
		{
			use: "approve DEPLOYMENT [NUMBER]", route: "POST " + approvals, short: "Read a plan and approve it",
			long: "It shows the plan, asks about each finding that needs review, and then asks to approve.\n" +
				"The approval holds only for the fingerprint that was shown. --yes acknowledges no finding.",
			example: "\n41 --yes --acknowledge FINDING_ID", run: approve,
			flags: []field{
				comment, option(aSwitch, "yes", "do not ask; needs a NUMBER or --fingerprint"),
				option(aList, "acknowledge", "the `ids` of findings that you accept"),
				option(aText, "fingerprint", "refuse unless the plan has this `fingerprint`"),
			},
		},
		{
			use: "reject DEPLOYMENT NUMBER", route: "POST " + approvals, short: "Reject a plan", show: showStanding,
			example: `--comment "Not before the month's end"`, fixed: object{"decision": "reject"}, flags: []field{comment},
		},
		{use: "withdraw DEPLOYMENT NUMBER", route: "DELETE " + approvals, short: "Take back your vote", show: showStanding},
		liftCall(),
		{
			use: "release DEPLOYMENT NUMBER", route: "POST " + oneOperation + "/release", show: showStanding,
			short: "Let a plan run that waits at its environment's plan gate",
		},
		{
			use: "cancel DEPLOYMENT NUMBER", route: "POST " + oneOperation + "/cancel", show: showStanding,
			short: "Stop an operation cleanly",
		},
	}
}

func showStanding(s *session, answer []byte) error {
	var op operation.Detail
	if err := json.Unmarshal(answer, &op); err != nil {
		return fmt.Errorf("reading the operation: %w", err)
	}
	if op.CanceledBy.ID != "" && !op.Status.Ended() {
		s.line("%s has asked its runner to stop.", op.CanceledBy.Name)
	}
	return s.showOperation(op, noPlan)
}

func review(s *session) error {
	op, err := s.readOperation()
	if err != nil {
		return err
	}
	return s.showOperation(op, wholePlan)
}

func approve(s *session) error {
	wanted := s.text("fingerprint")
	if _, named := s.args["NUMBER"]; s.on("yes") && !named && wanted == "" {
		return unusable("With --yes, say which plan you have read: give its number, or --fingerprint.")
	}
	op, err := s.readOperation()
	if err != nil {
		return err
	}
	p, err := s.showForDecision(op)
	switch {
	case err != nil:
		return err
	case s.cmd.Flags().Changed("fingerprint") && wanted != p.Fingerprint:
		return exit(exitHeld, "The plan of %s has another fingerprint than the one given. Read it again.", op.Title())
	case p.Verdict == report.Blocked:
		return exit(exitFailed, "A guardrail blocks %s, so it cannot be approved.", op.Title())
	}
	ballot := operation.Ballot{Decision: gate.Approve, Comment: s.text("comment"), Fingerprint: p.Fingerprint}
	ballot.Acknowledge, err = s.acknowledge(p.Standing(rules.Review))
	if err != nil {
		return err
	}
	if !s.on("yes") {
		if err := s.confirm(fmt.Sprintf("Approve %s?", op.Title()), "Pass --yes."); err != nil {
			return err
		}
	}
	var voted operation.Detail
	if err := s.api.Do(s.ctx, http.MethodPost, s.at(approvals), ballot, &voted); err != nil {
		return err
	}
	return s.showOperation(voted, noPlan)
}

// acknowledge returns the ids of the findings, each of which was named by the flag or is accepted now.
func (s *session) acknowledge(findings []rules.Finding) ([]string, error) {
	ids := s.texts("acknowledge")
	for _, f := range findings {
		if slices.Contains(ids, f.ID) {
			continue
		}
		instead := "If you accept this finding, pass --acknowledge " + f.ID + "\n" + finding(f)
		if s.on("yes") {
			return nil, unusable("%s", instead)
		}
		if err := s.confirm("Acknowledge "+finding(f), instead); err != nil {
			return nil, err
		}
		ids = append(ids, f.ID)
	}
	return ids, nil
}
