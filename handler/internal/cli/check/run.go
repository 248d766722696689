package check

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/plangate/plangate/handler/internal/terraform/evaluator"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

type options struct {
	policies, data            []string
	builtin                   bool
	enable, disable, settings []string
	output                    string
	maxBytes                  int
	failOnReview              bool
	timeLimit                 time.Duration
	subject                   evaluator.Subject
}

func (o options) run(command *cobra.Command, source string) error {
	format, err := report.ParseFormat(o.output)
	if err != nil {
		return unusable(err)
	}
	defer delayGarbageCollection()()

	request := evaluator.Request{Subject: o.subject}
	var policyErr, planErr error
	var compiling sync.WaitGroup
	compiling.Go(func() { request.Guardrails, policyErr = o.guardrails(command.Context()) })
	request.Plan, planErr = readPlan(source, command.InOrStdin())
	compiling.Wait()
	if err := cmp.Or(policyErr, planErr); err != nil {
		return unusable(err)
	}

	layout := report.Options{MaxBytes: o.maxBytes}
	if source != "-" {
		layout.Source = source
		request.Subject.PlanFile, err = filepath.Abs(source)
		if err != nil {
			return unusable(err)
		}
	}
	evaluated := evaluator.Report(command.Context(), request)
	for _, warning := range evaluated.Warnings {
		command.PrintErrln("warning:", report.Printable(warning))
	}
	if err := report.Write(command.OutOrStdout(), format, evaluated, layout); err != nil {
		return unusable(fmt.Errorf("write the report: %w", err))
	}
	return verdictError(evaluated.Verdict, o.failOnReview)
}

func readPlan(source string, stdin io.Reader) (*plan.Plan, error) {
	name, reader := "standard input", stdin
	if source != "-" {
		file, err := os.Open(source)
		if err != nil {
			return nil, fmt.Errorf("cannot read the plan: %w", err)
		}
		defer file.Close()
		name, reader = source, file
	}
	p, err := plan.ReadOptions{Fixtures: true}.Read(reader)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return p, nil
}
