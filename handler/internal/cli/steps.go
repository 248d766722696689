package cli

import (
	"github.com/plangate/plangate/handler/internal/catalog/step"
)

func stepNoun() noun {
	crud := collection{path: "/steps", argument: "STEP", what: "a step", shared: []flagSpec{
		description,
		flag(textFlag, "when", "the `phase` in which it runs").choosing(enumOf[step.Definition]("When")...),
		flag(textFlag, "script", "its shell `commands`"),
		flag(fileFlag, "script-file=script", "a `file` with its shell commands, or - for standard input"),
		flag(pairsFlag, "env", "an environment variable that is not secret, as `name=value`; may be repeated"),
		flag(textFlag, "connection", "a `connection` of the kind env, whose variables and secrets it gets"),
		flag(boolFlag, "cloud-credentials", "give it the credentials that the engine has"),
		flag(intFlag, "timeout-seconds", "how many `seconds` it may run; 300 if absent"),
		flag(textFlag, "level", "the highest `level` of its findings; block if absent").
			choosing(enumOf[step.Definition]("Level")...),
	}}
	return noun{
		name: "step", short: "Run your own programs before init, or scanners on each plan",
		columns: "name when level timeout=timeout_seconds connection description",
		verbs: []commandSpec{
			crud.list(), crud.show(),
			crud.create("--when after_plan --env CKV_PARSE_ERROR_FAIL=true \\\n" +
				"    --script 'checkov --file plan.json --framework terraform_plan --output sarif --soft-fail'").
				withNext("environment update ENVIRONMENT --steps {STEP}"),
			crud.update("--level review"), crud.remove(),
		},
	}
}
