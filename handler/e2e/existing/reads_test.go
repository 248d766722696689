package existing

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func TestAFileThatOnlyARemoteModuleOrAVariableNamesIsPartOfTheChange(t *testing.T) {
	s := onTofu(t)
	reader := s.repository(files{"main.tf": `resource "terraform_data" "this" { input = file("${path.root}/../conf/a") }`})
	s.repo.Commit(files{
		"conf/a": "1", "conf/b": "1", "conf/unread": "1", "infra/main.tf": call("reader", serveGit(t, reader), "") + `
variable "paths" { type = list(string) }
data "local_file" "b" { filename = var.paths[0] }`,
	})
	s.deployer.Deploy("app",
		s.definition(object{"path": "infra"}, object{"variables": object{"paths": []string{"../conf/b"}}}))
	s.approveAndApply(s.run(aPlan, operation.Planned))

	// Whoever moves the deployment to a commit becomes an author of the change.
	for _, file := range []string{"conf/unread", "conf/a", "conf/b"} {
		s.repo.Commit(files{file: "2"})
		s.admin.Await(s.admin.Start("app", operation.Request{Kind: protocol.Validate}), operation.Validated)
		planned := s.run(aPlan, operation.Planned)
		assert.Equal(t, file != "conf/unread", slices.Contains(authorsOf(planned), "admin"), file)
		if file == "conf/a" {
			s.approveAndApply(planned)
		}
	}
}

func TestAModulesNameNeverLeadsOutOfTheWorkspace(t *testing.T) {
	s := onTofu(t)
	address := s.publish("word", s.repository(moduleWithWord("a")), "").Address
	s.repo.Commit(files{"main.tf": call("../../outside", address, "1.0.0")})
	s.deployer.Deploy("app", s.definition(nil, nil))
	assert.Contains(t, s.run(operation.Request{Kind: protocol.Validate}, operation.Failed).Message,
		`the module name "../../outside" is not valid`)
}

func TestAnErrorSaysWhereInPlangateToMendIt(t *testing.T) {
	s := onTofu(t)
	s.repo.Commit(files{"main.tf": `variable "size" {}`})
	s.deployer.Deploy("app", s.definition(nil, nil))
	assert.Contains(t, s.run(aPlan, operation.Failed).Message, "add it to the deployment's variables")
}
