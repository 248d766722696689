package callback

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

// TokenSource provides the workload tokens that prove which CI run is calling.
type TokenSource interface {
	// Token returns a workload token that is valid now. The client calls Token before every attempt of a call.
	Token(ctx context.Context) (string, error)
}

// TokenFunc adapts a function to the [TokenSource] interface.
type TokenFunc func(ctx context.Context) (string, error)

// Token implements [TokenSource].
func (f TokenFunc) Token(ctx context.Context) (string, error) { return f(ctx) }

// tokenReuse is how long a token is cached. Tokens from both platforms are valid for at least five minutes.
const tokenReuse = time.Minute

// issuer requests OIDC tokens from a CI platform, and caches the latest one.
type issuer struct {
	request request
	bearer  string

	mu      sync.Mutex
	token   string
	fetched time.Time
}

// Token implements [TokenSource].
func (i *issuer) Token(ctx context.Context) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if time.Since(i.fetched) < tokenReuse {
		return i.token, nil
	}
	answer, err := decode[struct{ Value, OIDCToken string }](i.request.send(ctx, i.bearer))
	if err != nil {
		return "", err
	}
	token := cmp.Or(answer.Value, answer.OIDCToken)
	if token == "" {
		return "", problem.New(problem.Invalid, "no_token", "the issuer's answer holds no token")
	}
	i.token = token
	i.fetched = time.Now()
	return token, nil
}

// withQuery adds query parameters to a URL, and leaves out those whose value is empty.
func withQuery(text string, parameters map[string]string) (string, error) {
	address, err := ParseURL(text)
	if err != nil {
		return "", err
	}
	query := address.Query()
	for name, value := range parameters {
		if value != "" {
			query.Set(name, value)
		}
	}
	address.RawQuery = query.Encode()
	return address.String(), nil
}

// GitHubTokens gets OIDC tokens from GitHub Actions.
type GitHubTokens struct{ issuer }

// NewGitHubTokens takes the values of ACTIONS_ID_TOKEN_REQUEST_URL and ACTIONS_ID_TOKEN_REQUEST_TOKEN.
func NewGitHubTokens(requestURL, requestToken, audience string) (*GitHubTokens, error) {
	address, err := withQuery(requestURL, map[string]string{"audience": audience})
	if err != nil {
		return nil, err
	}
	ask := request{method: http.MethodGet, url: address, header: http.Header{"Accept": {"application/json"}}}
	return &GitHubTokens{issuer{request: ask, bearer: requestToken}}, nil
}

// AzureDevOpsTokens gets OIDC tokens from Azure Pipelines, which does not let the caller choose their audience.
type AzureDevOpsTokens struct{ issuer }

// NewAzureDevOpsTokens takes the values of System.OidcRequestUri and System.AccessToken. If the id of a service
// connection is given, the tokens identify that connection. Otherwise they identify the pipeline's run.
func NewAzureDevOpsTokens(requestURI, accessToken, serviceConnection string) (*AzureDevOpsTokens, error) {
	address, err := withQuery(requestURI,
		map[string]string{"api-version": "7.1-preview.1", "serviceConnectionId": serviceConnection})
	if err != nil {
		return nil, err
	}
	ask := request{method: http.MethodPost, url: address, header: http.Header{
		"Content-Type": {"application/json"},
		// Without this header, Azure DevOps answers a rejected token with a sign-in page.
		"X-Tfs-Fedauthredirect": {"Suppress"},
	}}
	return &AzureDevOpsTokens{issuer{request: ask, bearer: accessToken}}, nil
}

// CommandTokens runs a shell command each time a token is needed, and uses the command's output as the token.
func CommandTokens(command string, environ []string) TokenSource {
	return TokenFunc(func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		var stderr strings.Builder
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
		cmd.Env, cmd.Stderr, cmd.WaitDelay = environ, &stderr, time.Second
		printed, err := cmd.Output()
		if err != nil {
			// The command calls Entra ID, so this failure may be temporary. It is retried, because giving up could lose
			// the result of an apply.
			return "", fmt.Errorf("the token command failed: %w: %.1000s", err, stderr.String())
		}
		words := strings.Fields(string(printed))
		if len(words) != 1 {
			return "", problem.New(problem.Invalid, "no_token", "the token command must print the token and nothing else")
		}
		return words[0], nil
	})
}
