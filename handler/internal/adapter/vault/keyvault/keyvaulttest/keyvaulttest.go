// Package keyvaulttest is an HTTP double of Key Vault's secrets, for use behind the real SDK.
package keyvaulttest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// URL is the address of the vault. Nothing is sent there while the [Server] is the client's transport.
const URL = "https://plangate-test.vault.azure.net"

const (
	challenge = `Bearer authorization="https://login.microsoftonline.com/00000000-0000-0000-0000-000000000001", ` +
		`resource="https://vault.azure.net"`
	maxValueSize = 25_000
)

var secretPath = regexp.MustCompile(`^/secrets/([0-9a-z-]{1,127})(?:/([0-9a-z]*))?$`)

// Server is one vault with soft delete. It takes any bearer token.
type Server struct {
	mu        sync.Mutex
	secrets   map[string]map[string]string // name, then version
	deleted   map[string]bool
	throttled int
	denied    bool
}

// New returns an empty vault.
func New() *Server {
	return &Server{secrets: map[string]map[string]string{}, deleted: map[string]bool{}}
}

// Throttle answers the next n signed-in requests with 429.
func (s *Server) Throttle(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttled = n
}

// Deny takes away the caller's role.
func (s *Server) Deny() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied = true
}

// Names lists the secrets that are not deleted.
func (s *Server) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.secrets))
}

// Do makes the server a transport for the SDK, which then needs no network.
func (s *Server) Do(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, r)
	resp := recorder.Result()
	resp.Request = r
	return resp, r.Context().Err()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := secretPath.FindStringSubmatch(strings.ToLower(r.URL.Path))
	switch {
	case !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "):
		w.Header().Set("WWW-Authenticate", challenge)
		refuse(w, http.StatusUnauthorized, "Unauthorized", "")
	case s.denied:
		refuse(w, http.StatusForbidden, "Forbidden", "ForbiddenByRbac")
	case s.throttled > 0:
		s.throttled--
		w.Header().Set("Retry-After-Ms", "1")
		refuse(w, http.StatusTooManyRequests, "Throttled", "")
	case path == nil || r.URL.Query().Get("api-version") == "":
		refuse(w, http.StatusBadRequest, "BadParameter", "")
	case r.Method == http.MethodPut:
		s.set(w, r, path[1])
	case r.Method == http.MethodDelete:
		s.remove(w, path[1])
	default:
		s.get(w, path[1], path[2])
	}
}

func (s *Server) set(w http.ResponseWriter, r *http.Request, name string) {
	var body struct {
		Value string `json:"value"`
	}
	if r.Body == nil || json.NewDecoder(r.Body).Decode(&body) != nil || len(body.Value) > maxValueSize {
		refuse(w, http.StatusBadRequest, "BadParameter", "")
		return
	}
	if s.deleted[name] {
		refuse(w, http.StatusConflict, "Conflict", "ObjectIsDeletedButRecoverable")
		return
	}
	if s.secrets[name] == nil {
		s.secrets[name] = map[string]string{}
	}
	version := strings.ToLower(rand.Text())
	s.secrets[name][version] = body.Value
	s.secrets[name][""] = body.Value // No version means the latest.
	s.get(w, name, version)
}

func (s *Server) get(w http.ResponseWriter, name, version string) {
	value, ok := s.secrets[name][version]
	if !ok {
		refuse(w, http.StatusNotFound, "SecretNotFound", "")
		return
	}
	answer(w, http.StatusOK, map[string]any{"id": fmt.Sprintf("%s/secrets/%s/%s", URL, name, version), "value": value})
}

// remove never finishes a deletion, because a deletion in progress is the harder case for a client.
func (s *Server) remove(w http.ResponseWriter, name string) {
	switch {
	case s.deleted[name]:
		refuse(w, http.StatusConflict, "Conflict", "ObjectIsBeingDeleted")
	case s.secrets[name] == nil:
		refuse(w, http.StatusNotFound, "SecretNotFound", "")
	default:
		delete(s.secrets, name)
		s.deleted[name] = true
		answer(w, http.StatusOK, map[string]any{"recoveryId": URL + "/deletedsecrets/" + name})
	}
}

func refuse(w http.ResponseWriter, status int, code, innerCode string) {
	fault := map[string]any{"code": code, "message": http.StatusText(status)}
	if innerCode != "" {
		fault["innererror"] = map[string]string{"code": innerCode}
	}
	answer(w, status, map[string]any{"error": fault})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client reports an answer that it cannot read.
}
