package no_provisioners

import data.lib.config
import data.lib.plan

# Deleted resources count too: a provisioner can run on destroy.
deny contains plan.finding(r, plan.sure, message) if {
	some r in plan.managed
	some provisioner in config.block(r).provisioners
	message := sprintf("Has a %s provisioner, whose commands the plan does not show.", [provisioner.type])
}

deny contains {
	"level": "review", "undecided": true,
	"msg": "Cannot tell whether provisioners run: the plan has no configuration.",
} if {
	not input.configuration.root_module
	some r in plan.managed
	plan.changed(r)
}
