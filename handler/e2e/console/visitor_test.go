package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
)

// visitor is a browser without scripts.
type visitor struct {
	t      testing.TB
	url    string
	client *http.Client
	header http.Header
}

type answer struct {
	status int
	header http.Header
	// path is where the redirects ended.
	path, body string
}

func newVisitor(t testing.TB, url string) visitor {
	t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return visitor{t: t, url: url, client: &http.Client{Jar: jar}, header: http.Header{}}
}

func signIn(w *devtest.World, identity string) visitor {
	w.T.Helper()
	v := newVisitor(w.T, w.URL)
	// Unless an approver has signed in, the first edit of a deployment gets a warning about too few approvers.
	w.As("approver").Must("GET /me", nil)
	v.post("/ui/signin", "identity", identity)
	return v
}

func (v visitor) with(name, value string) visitor {
	v.header = v.header.Clone()
	v.header.Set(name, value)
	return v
}

func (v visitor) get(path string) answer { return v.send(http.MethodGet, path) }

// follow opens the first link of a page that has a label.
func (v visitor) follow(from answer, label string) answer {
	v.t.Helper()
	link := regexp.MustCompile(`href="([^"]*)">\s*` + regexp.QuoteMeta(label) + `\s*</a>`).FindStringSubmatch(from.body)
	require.NotNil(v.t, link, "no link %q in: %s", label, textOf(from.body))
	address := html.UnescapeString(link[1])
	if page, _, _ := strings.Cut(from.path, "?"); strings.HasPrefix(address, "?") {
		address = page + address
	}
	return v.get(address)
}

func (v visitor) post(path string, pairs ...string) answer {
	return v.send(http.MethodPost, path, pairs...)
}

func (v visitor) send(method, path string, pairs ...string) answer {
	v.t.Helper()
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.url+path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	request.Header, request.Host = v.with("Content-Type", "application/x-www-form-urlencoded").header,
		v.header.Get("Host")
	response, err := v.client.Do(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{response.StatusCode, response.Header, response.Request.URL.RequestURI(), string(body)}
}
