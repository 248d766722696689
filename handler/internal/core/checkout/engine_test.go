package checkout_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

func TestTheEngineIsChosenFromWhatTheRepositoryAsksFor(t *testing.T) {
	const tf, tofu, code = ".terraform-version", ".opentofu-version", "infra/main.tf"
	reviewed := []protocol.Engine{
		{Name: "terraform", Version: "1.9.8"}, {Name: "opentofu", Version: "1.11.5"},
		{Name: "terraform", Version: "1.15.5"}, {Name: "terraform", Version: "1.5.7"},
	}
	required := func(constraint string) string { return fmt.Sprintf("terraform { required_version = %q }", constraint) }
	tofuLock := `provider "registry.opentofu.org/hashicorp/random" { version = "3.0.0" }`
	f := newFixture(t)
	for _, c := range []struct {
		name  string
		files files
		want  string
	}{
		{"", files{code: ""}, "^terraform 1.9.8$"},
		{"", files{code: required(">= 1.10")}, "^opentofu 1.11.5$"},
		{"terraform", files{code: required(">= 1.10"), tofu: "1.11.5"}, "^terraform 1.15.5$"},
		{"", files{tf: "\ufeff# Why.\r\nv1.5.7 # Old.\r\n", lockFile: tofuLock}, "^terraform 1.5.7$"},
		{"", files{tf: "1.5.7", "infra/" + tofu: "latest"}, "^opentofu 1.11.5$"},
		{"", files{tf: "1.5.7", "infra/" + tf: "latest"}, "^terraform 1.15.5$"},
		{"", files{tf: `latest:^1\.[59]\.`}, "^terraform 1.9.8$"},
		{"", files{tf: "latest-allowed", code: required("< 1.9")}, "^terraform 1.5.7$"},
		{"", files{tf: "min-required", code: required(">= 1.0")}, "^terraform 1.5.7$"},
		{"", files{tf: ">= 1.10, < 2"}, "^terraform 1.15.5$"},
		{"", files{"infra/a.tofu": ""}, "^opentofu 1.11.5$"},
		{"", files{"infra/a.tofu": "", "infra/a.tf": ""}, "^terraform 1.9.8$"},
		{"", files{code: "terraform {\nencryption {}\n}"}, "^opentofu 1.11.5$"},
		{"", files{lockFile: tofuLock}, "^opentofu 1.11.5$"},
		{"", files{tf: "1.7.5"}, `engine: .*version asks for terraform "1.7.5".* add terraform 1.7.5, or name the engine`},
		{"", files{tf: `latest:^1\.8`}, `add terraform 1.8.0,`},
		{"", files{code: required("~> 1.7.2")}, `required_version asks for "~> 1.7.2". Ask .* add terraform 1.7.2\.?$`},
		{"", files{code: "language {}"}, `only opentofu can read .* add opentofu 1.12.0\b`},
		{"", files{tf: "1.3.0"}, `runs terraform from 1.5.7 .* or name the engine instead, such as terraform 1.9.8`},
		{"", files{tf: "newest"}, `"newest", which is not a version`},
	} {
		f.repo.Git("rm", "-rqf", "--ignore-unmatch", ".")
		engine, err := f.ChooseEngine(t.Context(), acme, f.spec, f.repo.Commit(c.files), c.name, reviewed)
		got := engine.Name + " " + engine.Version
		if err != nil {
			got = err.Error()
		}
		assert.Regexp(t, c.want, got, c.files)
	}
}
