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

// Together these limits keep a list of findings far below any git host's limit for a comment.
const (
	maxFindings = 40
	maxCodeSpan = 600
)

// commentText returns the Markdown that reports an operation on a pull request, in at most limit bytes.
func (s *Service) commentText(
	ctx context.Context, loaded operation.Loaded, op operation.Detail, limit int,
) (string, error) {
	var out strings.Builder
	out.WriteString(heading(loaded.Deployment, op.Commit))
	link := fmt.Sprintf("\n[Open #%d in Plangate](%s). A pull request's plan is never applied; merge it first.\n",
		op.Number, op.Page(s.URL))
	if op.Plan == nil {
		_, description := commitStatus(op)
		out.WriteString(codeSpan(description) + "\n" + findings(op.Findings))
		return out.String() + link, nil
	}
	planReport, err := s.Operations.Report(ctx, loaded)
	if err == nil {
		err = report.Write(&out, report.Markdown, planReport, report.Options{MaxBytes: limit - out.Len() - len(link)})
	}
	return out.String() + link, err
}

func heading(d deployment.Record, commit string) string {
	return fmt.Sprintf("## %s in %s at %.12s\n\n", codeSpan(d.Name), codeSpan(d.Environment), commit)
}

// findings lists a validation's errors, and then its warnings.
func findings(all []protocol.Finding) string {
	var lines []string
	for _, isError := range []bool{true, false} {
		for _, f := range all {
			if (f.Severity == protocol.SeverityError) == isError && len(lines) < maxFindings {
				text := checkout.Fault{File: f.File, Line: f.Line, Message: f.Message}.String()
				lines = append(lines, fmt.Sprintf("\n- %s", codeSpan(fmt.Sprintf("%s %s: %s", f.Tool, f.Severity, text))))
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

// codeSpan returns text as a Markdown code span, in which nothing becomes a link, a mention or markup.
func codeSpan(text string) string {
	text = strings.ReplaceAll(report.Printable(strings.Join(strings.Fields(text), " ")), "`", "'")
	if len(text) > maxCodeSpan {
		text = strings.ToValidUTF8(text[:maxCodeSpan], "") + " …"
	}
	return "`" + text + "`"
}
