package cloudtest

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// proxy accepts CONNECT requests, and hands each tunnel to its own TLS server. It never opens an outgoing connection.
type proxy struct {
	url       *url.URL
	authority *authority
	route     func(host string, secure bool) http.Handler
	tunnels   *tunnels
}

func startProxy(t testing.TB, route func(host string, secure bool) http.Handler) *proxy {
	t.Helper()
	p := &proxy{authority: newAuthority(t), route: route}
	front := httptest.NewUnstartedServer(http.HandlerFunc(p.connect))
	p.tunnels = &tunnels{address: front.Listener.Addr(), opened: make(chan net.Conn), closed: make(chan struct{})}
	inner := &http.Server{
		Handler: http.HandlerFunc(p.serve), ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{GetCertificate: p.authority.issue, MinVersion: tls.VersionTLS12},
		// A provider that exits drops its connections, some in mid-handshake.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = inner.ServeTLS(p.tunnels, "", "") })
	front.Start()
	t.Cleanup(func() {
		_ = inner.Close()
		front.Close()
		serving.Wait()
	})
	var err error
	p.url, err = url.Parse(front.URL)
	require.NoError(t, err)
	return p
}

func (p *proxy) connect(w http.ResponseWriter, r *http.Request) {
	if p.route(r.URL.Hostname(), r.Method == http.MethodConnect) == nil {
		http.Error(w, "The offline cloud has no such host.", http.StatusForbidden)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	// A failed write shows as a failed handshake.
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	select {
	case p.tunnels.opened <- conn:
	case <-p.tunnels.closed:
		_ = conn.Close()
	}
}

func (p *proxy) serve(w http.ResponseWriter, r *http.Request) {
	handler := p.route(r.TLS.ServerName, true)
	if handler == nil {
		handler = http.NotFoundHandler()
	}
	handler.ServeHTTP(w, r)
}

// tunnels is a listener whose connections are the proxy's tunnels.
type tunnels struct {
	address net.Addr
	opened  chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (l *tunnels) Addr() net.Addr { return l.address }

func (l *tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-l.opened:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *tunnels) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}
