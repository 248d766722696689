package ci

import "testing"

func TestARunnersConnectionStartsRunsOnlyForItsEnvironments(t *testing.T) {
	w := inGitHub(t)
	w.deployBilling()
	w.admin().Must("POST /environments", object{"name": "dev"})
	w.admin().Must("PUT /connections/ci", object{"environments": []string{"dev"}})
	w.deployer().Refused("wrong_environment", newOperation, aPlan)
	w.deployer().Refused("wrong_environment", "POST /deployments", definition(object{"name": "second"}))

	// The runner's own usable_by decides who may start runs on it.
	w.admin().Must("PUT /connections/ci", object{"environments": []string{"prod"}})
	w.admin().Refused("wrong_environment", "PUT /deployments/billing", definition(object{"environment": "dev"}))
	w.deployer().Must(newOperation, aPlan)
}
