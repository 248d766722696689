package pipeline

import (
	"context"
	"fmt"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/checkout"
	"github.com/plangate/plangate/handler/internal/core/deployment"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// Together these keep a list of findings far below any host's limit.
const (
	maxFindings = 40
	maxLiteral  = 600
)

// comment returns the Markdown that tells a pull request of an operation, within a size.
func (s *Service) comment(ctx context.Context, loaded operation.Loaded, op operation.Detail, limit int) (string, error) {
	var out strings.Builder
	out.WriteString(heading(loaded.Deployment, op.Commit))
	link := fmt.Sprintf("\n[Open #%d in Plangate](%s). A pull request's plan is never applied; merge it first.\n",
		op.Number, op.Page(s.URL))
	if op.Plan == nil {
		_, description := verdict(op)
		out.WriteString(literal(description) + "\n" + findings(op.Findings))
		return out.String() + link, nil
	}
	r, err := s.Operations.Report(ctx, loaded)
	if err == nil {
		err = report.Write(&out, report.Markdown, r, report.Options{MaxBytes: limit - out.Len() - len(link)})
	}
	return out.String() + link, err
}

func heading(d deployment.Record, commit string) string {
	return fmt.Sprintf("## %s in %s at %.12s\n\n", literal(d.Name), literal(d.Environment), commit)
}

// findings lists a validation's errors, and then its warnings.
func findings(all []protocol.Finding) string {
	var lines []string
	for _, isError := range []bool{true, false} {
		for _, f := range all {
			if (f.Severity == protocol.SeverityError) == isError && len(lines) < maxFindings {
				text := checkout.Fault{File: f.File, Line: f.Line, Message: f.Message}.String()
				lines = append(lines, fmt.Sprintf("\n- %s", literal(fmt.Sprintf("%s %s: %s", f.Tool, f.Severity, text))))
			}
		}
	}
	if hidden := len(all) - len(lines); hidden > 0 {
		lines = append(lines, fmt.Sprintf("\n- _%d not shown_", hidden))
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "") + "\n"
}

// literal returns text as a code span, in which nothing becomes a link, a mention or markup.
func literal(text string) string {
	text = strings.ReplaceAll(report.Printable(strings.Join(strings.Fields(text), " ")), "`", "'")
	if len(text) > maxLiteral {
		text = strings.ToValidUTF8(text[:maxLiteral], "") + " …"
	}
	return "`" + text + "`"
}
