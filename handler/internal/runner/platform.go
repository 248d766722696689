package runner

import (
	"strings"

	"github.com/plangate/plangate/handler/internal/runner/callback"
)

// platform describes the CI system that the runner is running in. Dev mode issues tokens as GitHub does.
type platform struct {
	azureDevOps bool
	// run is the CI's id of this run.
	run string
	// issuer is the URL that issues OIDC tokens, and bearer is the token that authorizes a request to it.
	issuer, bearer                 string
	issuerVariable, bearerVariable string
	// setupAdvice tells the user how to make those two variables available in a pipeline.
	setupAdvice string
	// maskCommand returns the line that tells the CI to hide a secret. It is nil outside a real CI, where that line
	// would simply print the secret.
	maskCommand func(secret string) string
}

var (
	gitHub = platform{
		issuerVariable: "ACTIONS_ID_TOKEN_REQUEST_URL", bearerVariable: "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
		setupAdvice: "Give the job the permission id-token: write.",
	}
	azureDevOps = platform{
		azureDevOps: true, issuerVariable: "SYSTEM_OIDCREQUESTURI", bearerVariable: "SYSTEM_ACCESSTOKEN",
		setupAdvice: "Pass $(System.OidcRequestUri) and $(System.AccessToken) in the step's env.",
	}
)

func detectPlatform(env map[string]string) platform {
	onAgent := strings.EqualFold(env["TF_BUILD"], "true")
	p := gitHub
	p.run = env["GITHUB_RUN_ID"]
	if env[gitHub.issuerVariable] == "" && (onAgent || env[azureDevOps.issuerVariable] != "") {
		p = azureDevOps
		p.run = env["BUILD_BUILDID"]
	}
	switch {
	case p.azureDevOps && onAgent:
		p.maskCommand = func(secret string) string {
			return "##vso[task.setsecret]" + strings.ReplaceAll(secret, "%", "%AZP25")
		}
	case !p.azureDevOps && env["GITHUB_ACTIONS"] == "true":
		p.maskCommand = func(secret string) string { return "::add-mask::" + strings.ReplaceAll(secret, "%", "%25") }
	}
	p.issuer = strings.TrimSpace(env[p.issuerVariable])
	p.bearer = strings.TrimSpace(env[p.bearerVariable])
	return p
}

// tokens returns a source of OIDC tokens. GitHub uses only the audience, and Azure DevOps only the service connection.
func (p platform) tokens(audience, serviceConnection string) (callback.TokenSource, error) {
	if p.azureDevOps {
		return callback.NewAzureDevOpsTokens(p.issuer, p.bearer, serviceConnection)
	}
	return callback.NewGitHubTokens(p.issuer, p.bearer, audience)
}
