package runner

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/stepoutput"
)

// runStepsAfterPlan runs the steps on the JSON of a redacted plan. A step's failure is part of its result, so that
// reviewers see the plan that it blocks.
func (r *run) runStepsAfterPlan(ctx context.Context, redacted []byte) error {
	steps := r.stepsOf(protocol.AfterPlan)
	if len(steps) == 0 {
		return nil
	}
	given, err := stepoutput.NewPlanFile(redacted)
	if err != nil {
		return err
	}
	for _, step := range steps {
		result := protocol.StepReport{Name: step.Name}
		output := stepoutput.New(given)
		if err := r.runStepOnPlan(ctx, step, given, output); err != nil {
			r.log.printf("The step %s failed: %v", step.Name, err)
			result.Failure = err.Error()
		} else {
			result.Findings, result.Data = output.Findings, output.Data
		}
		r.stepResults = append(r.stepResults, result)
	}
	return nil
}

func (r *run) runStepOnPlan(
	ctx context.Context, step protocol.Step, given stepoutput.PlanFile, output *stepoutput.Output,
) error {
	// The directory is made only now, and under a random name, so the code that has just run has left nothing in it.
	dir, err := os.MkdirTemp(r.workspace.dir, "step-")
	if err != nil {
		return err
	}
	defer func() { _ = removeOwn(dir) }() // The workspace is removed at the end in any case.
	if err := os.WriteFile(filepath.Join(dir, stepoutput.PlanFileName), given.Text, 0o600); err != nil {
		return err
	}
	out, failure := r.runStep(ctx, step, dir, nil)
	filesErr := readStepFiles(dir, output)
	isDocument, stdoutErr := output.AddPrinted(out.stdout.text)
	if isDocument {
		out.stdout.text = nil
	}
	if failure != nil && len(output.Findings) > 0 {
		failure = fmt.Errorf("%w. If that only says that the scanner found something, have it exit with 0, as "+
			"checkov's --soft-fail does", failure)
	}
	return cmp.Or(r.logPrinted(out, failure), filesErr, stdoutErr)
}

func readStepFiles(dir string, output *stepoutput.Output) error {
	files := os.DirFS(dir)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir // Programs keep their caches in such directories.
		case entry.IsDir() || !stepoutput.IsOutput(name):
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() || info.Size() > stepoutput.MaxFileSize {
			return fmt.Errorf("%s is not a file of at most %d MiB", name, stepoutput.MaxFileSize>>20)
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return output.Add(name, content)
	})
}

// scrubbedStepResults returns the results of all steps, without any secret that the run has learned of since.
func (r *run) scrubbedStepResults() (results []protocol.StepReport) {
	for _, result := range r.stepResults {
		results = append(results, stepoutput.Scrub(result, r.log.scrub))
	}
	return results
}
