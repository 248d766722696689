// Package octopustest gives tests a double of an Octopus server, and a provider that talks to it.
package octopustest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The credentials that every double accepts. All but the last belong to the same user.
const (
	APIKey       = "API-FIRSTUSER0000000000000000000"
	Token        = "first-users-access-token"       //nolint:gosec // Made up.
	FreshToken   = "first-users-fresh-access-token" //nolint:gosec // Made up.
	OtherUserKey = "API-SECONDUSER000000000000000000"
)

var users = map[string]string{
	APIKey: "Users-1", "Bearer " + Token: "Users-1", "Bearer " + FreshToken: "Users-1", OtherUserKey: "Users-2",
}

// Item is something that the provider created.
type Item struct {
	ID         string `json:"Id"`
	Name       string
	Space      string `json:"SpaceId"`
	Collection string `json:"-"`
	// Values is every attribute that the provider was given, as text.
	Values string
}

// Process describes a provider process that has called the server.
type Process struct {
	PID int
	Dir string
	Env []string
}

// Hook is called with each request and its body before the double handles it. It returns true if it has answered the
// request itself.
type Hook func(w http.ResponseWriter, r *http.Request, body string) (answered bool)

// Server is an Octopus server on loopback.
type Server struct {
	URL string

	mu        sync.Mutex
	items     []Item
	processes []Process
	hook      Hook
}

// NewServer starts an empty server that stops with the test.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// Intercept sets the hook, or removes it if that is nil.
func (s *Server) Intercept(hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// Items returns what has been created, in order.
func (s *Server) Items() []Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.items)
}

// Names returns the names of what has been created, in order.
func (s *Server) Names() []string {
	var names []string
	for _, item := range s.Items() {
		names = append(names, item.Name)
	}
	return names
}

// Processes returns the provider process that made each call so far.
func (s *Server) Processes() []Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.processes)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A body that is cut off fails to decode.
	if hook := s.recordProcess(r); hook != nil && hook(w, r, string(body)) {
		return
	}
	user := users[r.Header.Get("X-Octopus-ApiKey")+r.Header.Get("Authorization")]
	space, collection, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/api/"), "/")
	item := Item{Space: space, Collection: collection}
	switch {
	case user == "":
		http.Error(w, `{"ErrorMessage": "You must be logged in."}`, http.StatusUnauthorized)
	case r.URL.Path == "/api/users/me":
		answer(w, map[string]string{"Id": user})
	case r.Method == http.MethodGet:
		answer(w, map[string]any{"Items": s.find(item, r.URL.Query().Get("partialName"))})
	case json.Unmarshal(body, &item) == nil:
		answer(w, s.create(item))
	default:
		http.Error(w, `{"ErrorMessage": "The body is not JSON."}`, http.StatusBadRequest)
	}
}

func (s *Server) recordProcess(r *http.Request) Hook {
	s.mu.Lock()
	defer s.mu.Unlock()
	var process Process
	if json.Unmarshal([]byte(r.Header.Get("X-Test-Process")), &process) == nil {
		s.processes = append(s.processes, process)
	}
	return s.hook
}

func (s *Server) find(like Item, partialName string) []Item {
	return append([]Item{}, slices.DeleteFunc(s.Items(), func(item Item) bool {
		return item.Space != like.Space || item.Collection != like.Collection || !strings.Contains(item.Name, partialName)
	})...)
}

func (s *Server) create(item Item) Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	item.ID = fmt.Sprintf("%s-%d", item.Collection, len(s.items)+1)
	s.items = append(s.items, item)
	return item
}

func answer(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
