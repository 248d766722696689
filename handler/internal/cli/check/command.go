// Package check is the plangate check command, which evaluates guardrails on a plan file, without the service.
package check

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// The exit codes other than 0.
const (
	exitRefused  = 1
	exitUnusable = 2
)

// exitError is an error with the exit code that the process should end with.
type exitError struct {
	error
	code int
}

func (e exitError) ExitCode() int { return e.code }
func (e exitError) Unwrap() error { return e.error }

func unusable(err error) error { return exitError{err, exitUnusable} }

// Command returns the check command. Its errors have a method ExitCode() int: 1 if the plan is blocked, and 2 if the
// plan, a policy or the command line is unusable.
func Command() *cobra.Command {
	var opts options
	command := &cobra.Command{
		Use:   "check [flags] PLAN",
		Short: "Evaluate a plan file against guardrails, offline",
		Long: `Evaluate the output of "terraform show -json" or "tofu show -json" against guardrails. PLAN is a file,
or - for standard input. The built-in guardrails run when there is no --policy, or with --builtin.

The exit code is 1 if the plan is blocked, 2 if the plan or a policy is unusable, and otherwise 0.`,
		Example: `  tofu show -json tfplan | plangate check -
  plangate check --policy policy --builtin --output sarif plan.json
  plangate check --set allowed-regions.regions=westeurope,northeurope plan.json`,
		Args:         onePlan,
		SilenceUsage: true,
		RunE:         func(command *cobra.Command, args []string) error { return opts.run(command, args[0]) },
	}
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return unusable(err) })

	flags := command.Flags()
	flags.StringArrayVarP(&opts.policies, "policy", "p", nil, "`directory` of Rego and its data; may be repeated")
	flags.StringArrayVarP(&opts.data, "data", "d", nil, "additional `directory` of JSON and YAML data; may be repeated")
	flags.BoolVar(&opts.builtin, "builtin", false, "run the default built-in guardrails as well as --policy")
	flags.StringSliceVar(&opts.enable, "enable", nil, "built-in `guardrails` to turn on")
	flags.StringSliceVar(&opts.disable, "disable", nil, "built-in `guardrails` to turn off")
	flags.StringArrayVar(&opts.settings, "set", nil, "set `guardrail.parameter=value` and turn that guardrail on")
	flags.StringVarP(&opts.output, "output", "o", string(report.Text), "`format`: text, json, markdown or sarif")
	flags.IntVar(&opts.maxBytes, "max-bytes", 0, "shorten Markdown to this `size`")
	flags.BoolVar(&opts.failOnReview, "fail-on-review", false, "exit with 1 also if the plan needs review")
	flags.DurationVar(&opts.timeLimit, "timeout", 0,
		"time limit for each guardrail (default: 20s of processor time, and more for a large plan)")
	flags.StringVar(&opts.subject.Deployment, "deployment", "", "`name` for input.plangate.deployment")
	flags.StringVar(&opts.subject.Environment, "environment", "", "`name` for input.plangate.environment")
	flags.StringVar(&opts.subject.Author, "author", "", "`name` for input.plangate.author")
	return command
}

func onePlan(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return unusable(fmt.Errorf("check takes one plan file, or - for standard input, and was given %d", len(args)))
	}
	return nil
}

// verdictError returns the error that gives the process the exit code for a verdict, or nil for exit code 0.
func verdictError(verdict report.Verdict, failOnReview bool) error {
	switch {
	case verdict == report.Blocked:
		return exitError{errors.New("the plan is blocked"), exitRefused}
	case verdict == report.Review && failOnReview:
		return exitError{errors.New("the plan needs review"), exitRefused}
	default:
		return nil
	}
}
