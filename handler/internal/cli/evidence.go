package cli

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/plangate/plangate/handler/internal/workflow/audit"
)

func evidenceNouns() []noun {
	filters := func(more field) []field {
		return []field{
			flag(aText, "deployment", "that of this `deployment`, and not of what deployments share"),
			flag(aText, "deployment-id", "that of the deployment with this `id`, also after its deletion"),
			flag(aText, "upgrade", "that of this `upgrade`"),
			flag(aText, "action", "only this `action`, or those that start so"),
			flag(aText, "actor", "only what this `actor` did"),
			flag(aText, "subject", "only about this `subject`"),
			flag(aNumber, "operation", "only about the operation with this `number`"),
			flag(aPastTime, "since", "from a `time`, a date, or a span ago such as 7d"),
			flag(aPastTime, "until", "up to a `time`, the start of a date, or a span ago"),
			more,
		}
	}
	const byID = "/evidence/deployments/{ID}"
	return []noun{{
		name: "evidence", short: "Read, export and verify the record of what happened", columns: evidenceColumns,
		others: []*cobra.Command{audit.VerifyCommand()},
		calls: []call{
			{
				use: "list", route: "GET /evidence", short: "List evidence, oldest first",
				example: "--newest-first --limit 20\n--deployment billing-prod --since 7d",
				flags:   append(filters(limit), flag(aSwitch, "newest-first", "start with the latest entry")),
			},
			{
				use: "export", route: "GET /evidence/export", short: "Print evidence as a signed document", run: download,
				example: "--deployment billing-prod > evidence.json",
				flags:   filters(flag(aText, "cursor", "go on from the `cursor` of an earlier export")),
			},
			{
				use: "bundle DEPLOYMENT NUMBER", route: "GET " + oneOperation + "/bundle",
				short: "Print the signed bundle of an apply", example: "> bundle.json", run: download,
			},
			{
				use: "keys", route: "GET /evidence/keys", short: "Print the public keys that verify needs",
				example: "> keys.json", run: download,
			},
			{use: "rotate-key", route: "POST /evidence/keys", short: "Sign with a new key from now on", columns: allFields},
		},
	}, {
		name: "evidence by-id", short: "Read a deployment's evidence by its id, also after its deletion",
		calls: []call{
			{use: "list ID", route: "GET " + byID, short: "List its evidence", columns: evidenceColumns, flags: []field{limit}},
			{
				use: "bundle ID NUMBER", route: "GET " + byID + "/bundles/{NUMBER}",
				short: "Print the signed bundle of one of its applies", example: "> bundle.json", run: download,
			},
		},
	}}
}

// download prints a document that is meant for a file. Only white space is added, since it may be signed.
func download(s *session) error {
	query, err := s.query()
	if err != nil {
		return err
	}
	var answer json.RawMessage
	if err := s.api.Do(s.ctx, http.MethodGet, withQuery(s.at(s.path()), query), nil, &answer); err != nil {
		return err
	}
	if cursor := cell(lookup(answer, "next_cursor")); cursor != "" {
		s.note("There is more. Run the command again with --cursor %s, into another file.", cursor)
	}
	if _, ok := terminal(s.cmd.OutOrStdout()); ok {
		return s.printJSON(answer)
	}
	var out bytes.Buffer
	if err := json.Indent(&out, append(answer, '\n'), "", "  "); err != nil {
		return err
	}
	_, err = out.WriteTo(s.cmd.OutOrStdout())
	return err
}
