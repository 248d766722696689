// Package authtest is a double for OpenID Connect issuers, Entra among them, at the level of HTTP.
package authtest

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// Server hosts any number of issuers on loopback, under any host name. It is safe for concurrent use.
type Server struct {
	// URL is the server's real address. An issuer under this address can be reached without [Server.Client], for
	// example by a child process.
	URL string

	t      testing.TB
	now    func() time.Time
	client *http.Client

	mu       sync.Mutex
	routes   map[string]http.Handler
	requests []string
	down     bool
}

// NewServer starts a server that stops when the test ends. The times in its tokens come from now.
func NewServer(t testing.TB, now func() time.Time) *Server {
	t.Helper()
	s := &Server{t: t, now: now, routes: map[string]http.Handler{}}
	listening := httptest.NewServer(http.HandlerFunc(s.serve))
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listening.Listener.Addr().String())
	}
	s.URL = listening.URL
	s.client = &http.Client{Transport: &http.Transport{DialContext: dial, DialTLSContext: dial}}
	t.Cleanup(listening.Close)
	t.Cleanup(s.client.CloseIdleConnections)
	return s
}

// Client returns a client that dials this server, and nothing else, whatever host a request names.
func (s *Server) Client() *http.Client { return s.client }

// Handle sets the handler for a URL, replacing any earlier one.
func (s *Server) Handle(url string, handler http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, hostAndPath, _ := strings.Cut(url, "://")
	s.routes[hostAndPath] = handler
}

// SetDown starts or ends an outage, in which every request gets a 503.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

// TakeRequests returns the host and path of each request since it was last called.
func (s *Server) TakeRequests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r.Host+r.URL.Path)
	handler, down := s.routes[r.Host+r.URL.Path], s.down
	s.mu.Unlock()
	switch {
	case down:
		http.Error(w, "down", http.StatusServiceUnavailable)
	case handler == nil:
		http.NotFound(w, r)
	default:
		handler.ServeHTTP(w, r)
	}
}
