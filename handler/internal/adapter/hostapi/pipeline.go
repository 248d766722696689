package hostapi

import (
	"regexp"
	"strings"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// CheckPipeline refuses a pipeline whose PLANGATE_URL names another service, or that downloads this service's runner
// but pins a different checksum. A value that comes from a CI variable passes, because Plangate cannot read the
// variable.
func (c Config) CheckPipeline(text string) error {
	serviceURL := strings.TrimRight(c.Audience, "/")
	url := literalValue(text, "PLANGATE_URL", `https?://[^\s"']+`)
	if url != "" && strings.TrimRight(url, "/") != serviceURL {
		return Misconfigured("PLANGATE_URL is %.200q, so runs would not call this service. Set it to %s.", url, serviceURL)
	}
	pinned := literalValue(text, "PLANGATE_RUNNER_SHA256", `[0-9a-f]{64}`)
	downloadsFromService := literalValue(text, "PLANGATE_RUNNER_URL", regexp.QuoteMeta(serviceURL+"/api/")) != ""
	if pinned == "" || !downloadsFromService {
		return nil
	}
	switch served, err := c.RunnerChecksum(); {
	case err != nil:
		return Misconfigured("This service cannot provide a runner: %v. Set PLANGATE_RUNNER_URL to a copy of one.", err)
	case served != pinned:
		return Misconfigured("The pipeline pins a different runner from the one that this service provides, so runs would "+
			"stop at their first step. Set PLANGATE_RUNNER_SHA256 to %s.", served)
	}
	return nil
}

// literalValue finds the first assignment of a variable whose value starts with a match of pattern, and returns the
// match. It returns "" if the pipeline has no such assignment.
func literalValue(pipeline, variable, pattern string) string {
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
