// Package hostapitest holds the code that the doubles of git hosts share, and the contract tests that every git host's
// client must pass.
package hostapitest

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/handler/internal/adapter/auth/authtest"
)

// Server answers on loopback for any host name. It is safe for concurrent use.
type Server struct {
	// URL is the server's own address, at which a child process gets its workload tokens.
	URL string
	// Issuers serves the requests that match no route.
	Issuers *authtest.Server

	mux       *http.ServeMux
	transport *http.Transport

	mu       sync.Mutex
	requests []Request
	faults   []Fault
}

// Request is a request that the server received.
type Request struct {
	// Line is the method, a space, the host and the path.
	Line          string
	Authorization string
}

// Fault replaces the answer to one request.
type Fault struct {
	// On selects the request to fail: the next one whose [Request.Line] contains this text.
	On string
	// Taken lets the request take effect before the fault, which imitates a response that was lost.
	Taken bool
	// Answer replaces the real response. If its Status is zero, the real response is sent with Header added.
	Answer
}

// Answer is what a route sends.
type Answer struct {
	Status int
	Header http.Header
	// Body is sent as JSON unless it is nil or a []byte.
	Body any
}

// NewServer starts a server without routes, which stops with the test.
func NewServer(t testing.TB, now func() time.Time) *Server {
	t.Helper()
	s := &Server{Issuers: authtest.NewServer(t, now), mux: http.NewServeMux()}
	s.mux.HandleFunc("/", s.forwardToIssuers)
	listening := httptest.NewServer(s)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listening.Listener.Addr().String())
	}
	s.URL, s.transport = listening.URL, &http.Transport{DialContext: dial, DialTLSContext: dial}
	t.Cleanup(listening.Close)
	t.Cleanup(s.transport.CloseIdleConnections)
	return s
}

// Transport dials this server, and nothing else, whatever host a request names.
func (s *Server) Transport() http.RoundTripper { return s.transport }

// Route adds a route, with a pattern of [http.ServeMux].
func (s *Server) Route(pattern string, answer func(*http.Request) Answer) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { answer(r).write(w) })
}

// Inject queues faults. Each fault happens once.
func (s *Server) Inject(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, faults...)
}

// TakeRequests returns the requests since the last call whose line contains text, and then forgets all requests.
func (s *Server) TakeRequests(text string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := slices.DeleteFunc(s.requests, func(r Request) bool { return !strings.Contains(r.Line, text) })
	s.requests = nil
	return taken
}

// ServeHTTP routes by the request's Host, so the server can also stand behind a proxy that ends TLS.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fault := s.record(Request{Line: r.Method + " " + r.Host + r.URL.Path, Authorization: r.Header.Get("Authorization")})
	if fault.Status == 0 {
		maps.Copy(w.Header(), fault.Header)
		s.mux.ServeHTTP(w, r)
		return
	}
	if fault.Taken {
		s.mux.ServeHTTP(httptest.NewRecorder(), r)
	}
	fault.write(w)
}

func (s *Server) record(request Request) (fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	if i := slices.IndexFunc(s.faults, func(f Fault) bool { return strings.Contains(request.Line, f.On) }); i >= 0 {
		fault = s.faults[i]
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	return fault
}

func (s *Server) forwardToIssuers(w http.ResponseWriter, r *http.Request) {
	request := r.Clone(r.Context())
	request.URL.Scheme, request.URL.Host, request.RequestURI = "https", r.Host, ""
	response, err := s.Issuers.Client().Transport.RoundTrip(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // The client sees a body that is cut short.
}

func (a Answer) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.Header)
	body, raw := a.Body.([]byte)
	if !raw && a.Body != nil {
		body = Marshal(a.Body)
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
	}
	w.WriteHeader(a.Status)
	_, _ = w.Write(body) // A client that has gone needs no answer.
}

// Object is a JSON object.
type Object = map[string]any

// OK returns a 200.
func OK(body any) Answer { return Answer{Status: http.StatusOK, Body: body} }

// Refusal returns an error in the form that both hosts use.
func Refusal(status int, message string) Answer {
	return Answer{Status: status, Body: Object{"message": message}}
}

// Marshal returns the JSON of a value that a double has built. Such a value always encodes.
func Marshal(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Delivery is a webhook's request.
type Delivery struct {
	Header http.Header
	Body   []byte
}

// Page returns up to size items from an offset on, and the offset of the next page or 0.
func Page[T any](items []T, offset, size int) (page []T, next int) {
	start, end := min(offset, len(items)), min(offset+size, len(items))
	if end < len(items) {
		next = end
	}
	return append([]T{}, items[start:end]...), next
}
