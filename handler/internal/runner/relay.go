package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/handler/internal/runner/callback"
)

const (
	azureAudience = "api://AzureADTokenExchange"
	// stateConnectionVariable names the Azure DevOps service connection that signs in to the state.
	stateConnectionVariable = "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID"
)

// relay hands the engine OIDC tokens for Azure, on loopback, the way either CI would.
//
// The CI's own variables would let a module's code get tokens for the service too, and on Azure DevOps all that
// System.AccessToken opens. Besides, OpenTofu 1.11's backend can only ask the way GitHub answers.
type relay struct {
	// sources holds the operation's service connections by id. On GitHub the one id is empty.
	sources map[string]callback.TokenSource
	// state is the id to use when a request names none.
	state  string
	bearer string
	server *http.Server
}

// federate starts the relay, if anything in the job signs in without a secret, and returns the engine's variables.
func (r *run) federate(ctx context.Context) (map[string]string, error) {
	connections := r.serviceConnections()
	if len(connections) == 0 {
		return nil, nil
	}
	relay := &relay{
		sources: map[string]callback.TokenSource{}, state: strings.ToLower(r.credentials.Env[stateConnectionVariable]),
		bearer: rand.Text(),
	}
	for _, id := range connections {
		source, err := r.platform.azureTokens(id)
		if err != nil {
			return nil, err
		}
		relay.sources[strings.ToLower(id)] = source
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("relaying OIDC tokens: %w", err)
	}
	relay.server = &http.Server{Handler: relay, ReadHeaderTimeout: time.Minute}
	go func() { _ = relay.server.Serve(listener) }() // If this ends early, the engine reports that it cannot sign in.
	r.relay = relay
	r.log.hide([]string{relay.bearer})

	// GitHub's address has a query, to which some clients just append.
	address := "http://" + listener.Addr().String() + "/token?relay=1"
	variables := map[string]string{gitHub.issuerVariable: address, gitHub.bearerVariable: relay.bearer}
	if r.platform.azureDevOps {
		variables[azureDevOps.issuerVariable], _, _ = strings.Cut(address, "?")
		variables[azureDevOps.bearerVariable] = relay.bearer
	}
	return variables, nil
}

// serviceConnections lists an id, which may be empty, for the state and for each alias whose Connection uses OIDC.
func (r *run) serviceConnections() (ids []string) {
	if r.credentials.Env["ARM_USE_OIDC"] == "true" {
		ids = append(ids, r.credentials.Env[stateConnectionVariable])
	}
	add := func(settings map[string]json.RawMessage, credentials []string) {
		// Only an azure Connection brings this credential, and it then decides use_oidc. Other settings are a deployer's.
		if !slices.Contains(credentials, "client_secret") || string(settings["use_oidc"]) != "true" {
			return
		}
		var id string
		for _, argument := range []string{"ado_pipeline_service_connection_id", "oidc_azure_service_connection_id"} {
			_ = json.Unmarshal(settings[argument], &id) // At most one of them is set.
		}
		ids = append(ids, id)
	}
	for _, alias := range r.job.Root.Aliases {
		add(alias.Settings, alias.Credentials)
	}
	if r.job.Source != nil {
		for _, alias := range r.job.Source.Aliases {
			add(alias.Settings, alias.Credentials)
		}
	}
	return ids
}

// azureTokens returns a source of tokens that Entra ID exchanges for its own.
func (p platform) azureTokens(serviceConnection string) (callback.TokenSource, error) {
	if p.azureDevOps && serviceConnection == "" {
		// Such a token would be the very one that the service accepts from this run.
		return nil, errors.New("on Azure DevOps, an azure Connection without a secret needs its service_connection_id")
	}
	source, err := p.tokens(azureAudience, serviceConnection)
	if err != nil {
		return nil, fmt.Errorf("signing in to Azure without a secret needs %s: %w. %s", p.issuerVariable, err, p.permit)
	}
	return source, nil
}

func (l *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+l.bearer)) != 1 {
		http.Error(w, "The bearer token is not this run's.", http.StatusUnauthorized)
		return
	}
	source := l.source(strings.ToLower(r.URL.Query().Get("serviceConnectionId")))
	if source == nil {
		http.Error(w, "The operation has no Connection with this service connection.", http.StatusForbidden)
		return
	}
	token, err := source.Token(r.Context())
	if err != nil {
		// Not a 5xx, which providers repeat for minutes. The usual cause is in the pipeline's set-up.
		http.Error(w, "The CI gave no OIDC token: "+err.Error(), http.StatusFailedDependency)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{"value": token, "oidcToken": token})
}

func (l *relay) source(serviceConnection string) callback.TokenSource {
	return cmp.Or(l.sources[cmp.Or(serviceConnection, l.state)], l.sources[serviceConnection])
}

func (l *relay) close() { _ = l.server.Close() }
