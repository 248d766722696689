package hostapi

import (
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// CheckPipeline refuses a pipeline that spells out the address of another service, or that fetches this service's
// runner and pins another. What it takes from a variable passes, since the variable cannot be read.
func (c Config) CheckPipeline(text string) error {
	own := strings.TrimRight(c.Audience, "/")
	if url := spelledOut(text, "PLANGATE_URL", `https?://[^\s"']+`); url != "" && strings.TrimRight(url, "/") != own {
		return Misconfigured("PLANGATE_URL is %.200q, so runs would not call this service. Set it to %s.", url, own)
	}
	pinned := spelledOut(text, "PLANGATE_RUNNER_SHA256", `[0-9a-f]{64}`)
	if pinned == "" || spelledOut(text, "PLANGATE_RUNNER_URL", regexp.QuoteMeta(own+"/api/")) == "" {
		return nil
	}
	switch served, err := c.RunnerChecksum(); {
	case err != nil:
		return Misconfigured("This service has no runner to hand out: %v. Set PLANGATE_RUNNER_URL to a copy of one.", err)
	case served != pinned:
		return Misconfigured("This service hands out another runner than the pinned one, so runs would stop at their "+
			"first step. Set PLANGATE_RUNNER_SHA256 to %s.", served)
	}
	return nil
}

// spelledOut returns the first value of a variable in a pipeline that starts with a pattern, as far as that matches.
func spelledOut(pipeline, variable, pattern string) string {
	match := regexp.MustCompile(`(?m)^\s*` + variable + `:\s*["']?(` + pattern + `)`).FindStringSubmatch(pipeline)
	if match == nil {
		return ""
	}
	return match[1]
}

// Misconfigured returns the problem of a workflow or pipeline that cannot serve as a runner.
func Misconfigured(format string, args ...any) error {
	return problem.New(problem.Invalid, "runner_misconfigured", format, args...)
}
