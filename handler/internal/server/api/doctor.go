package api

import "github.com/plangate/plangate/handler/internal/workflow/doctor"

// MountDoctor adds the routes that test runners, connections and state containers. A failed test still returns 200,
// with steps that say what failed.
func (r *Router) MountDoctor(service *doctor.Service) {
	handle(r, at("POST /runners/{name}/test", "test-runner", "Test a runner's set-up without starting a run"),
		getting(service.TestRunner))
	handle(r, at("POST /connections/{name}/test", "test-connection", "Test a connection by signing in with it"),
		getting(service.TestConnection))
	handle(r, at("POST /state-containers/{name}/test", "test-state-container",
		"Test a container's protections, and a connection's access to it"), acting(service.TestContainer))
}
