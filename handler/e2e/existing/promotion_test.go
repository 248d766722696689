package existing

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func TestAPromotionTakesTheReleasesThatWereAppliedAndNoNewerOnes(t *testing.T) {
	s := onTofu(t)
	aPromotion := operation.Request{Kind: protocol.Plan, Promote: true}
	release := func(module, provider string) {
		s.registry.Publish("acme/word/any", module, moduleWithWord(module))
		s.registry.CopyProvider("random", provider)
	}
	applyEarlier := func(upgrade bool) {
		request := operation.Request{Kind: protocol.Apply, Fresh: true, Upgrade: upgrade}
		s.deployer.Await(s.deployer.Start("earlier", request), operation.Applied)
	}
	s.registry.Publish("acme/word/any", "1.0.0", moduleWithWord("1.0.0"))
	root := call("app", "../../modules/app", "") + output("word", "module.app.word")
	s.repo.Commit(files{
		"envs/test/main.tf": root, "envs/prod/main.tf": root,
		"modules/app/main.tf": call("word", "acme/word/any", "~> 1.0") + output("word", "module.word.word") +
			`resource "random_id" "this" { byte_length = 4 }`,
	})
	s.deployer.Deploy("earlier", s.definition(object{"path": "envs/test"}, object{"environment": "dev"}))
	s.deployer.Deploy("app", s.definition(object{"path": "envs/prod"}, object{"promote_from": "earlier"}))
	applyEarlier(false)

	release("1.1.0", "3.98.0")
	planned := s.run(aPromotion, operation.Planned)
	assert.Equal(t, "The same 2 changes as in earlier.", planned.Plan.Comparison.Sentence)
	s.approveAndApply(planned)
	assert.Equal(t, "1.0.0", s.outputs("")["word"])

	untested := s.run(anUpgrade, operation.Planned)
	refusal := s.deployer.Refused("not_promoted", "POST /deployments/app/operations", devtest.ApplyOf(untested))
	assert.Contains(t, refusal.Detail, "random 3.98.0")

	applyEarlier(true)
	release("1.2.0", "3.99.0")
	planned = s.run(aPromotion, operation.Planned)
	require.Equal(t, []string{"random " + testenv.Version(t, "random") + " → 3.98.0", "module app.word: 1.0.0 → 1.1.0"},
		planned.Resolution.Changes)
	assert.False(t, planned.HeldBy("not_promoted"))
}
