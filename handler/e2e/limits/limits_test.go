// Package limits tests that one caller's slow or large requests cannot make the service unavailable to others.
package limits

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/app/dev/devtest"
	"github.com/plangate/plangate/handler/internal/core/operation"
	"github.com/plangate/plangate/handler/internal/terraform/plan/plantest"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/report"
	"github.com/plangate/plangate/handler/internal/testing/testenv"
)

func newWorld(t *testing.T) *devtest.World {
	t.Parallel()
	return devtest.New(t, devtest.Options{})
}

// stall starts a request that announces a large body, and sends only the first bytes of it.
func stall(w *devtest.World, route string, announced, sent int) net.Conn {
	connection, err := new(net.Dialer).DialContext(w.T.Context(), "tcp", strings.TrimPrefix(w.URL, "http://"))
	require.NoError(w.T, err)
	w.T.Cleanup(func() { _ = connection.Close() })
	_, err = fmt.Fprintf(connection, "%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"+
		"Content-Length: %d\r\n\r\n%s", route, w.Client("admin").Token.Reveal(), announced, strings.Repeat(" ", sent))
	require.NoError(w.T, err)
	return connection
}

func answerOn(t *testing.T, connection net.Conn) (int, string) {
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestStalledUploadsHoldNobodyUpAndAreCutOff(t *testing.T) {
	testenv.Slow(t, "20 seconds of real time")
	w := newWorld(t)
	stalled := []net.Conn{stall(w, "POST /api/deployments", 1000, 10)}
	for range 8 {
		stalled = append(stalled, stall(w, "POST /api/plans", 100<<20, 1<<20))
	}
	for _, identity := range []string{"admin", "other-admin"} {
		judged := devtest.Answer[report.Report](w.As(identity), "POST /plans", bytes.NewReader(plantest.Generate(100)))
		assert.Equal(t, 100, judged.Summary.Create, identity)
	}
	for _, connection := range stalled {
		status, body := answerOn(t, connection)
		assert.Equal(t, http.StatusRequestTimeout, status)
		assert.Contains(t, body, "came too slowly")
	}
}

func TestAPlanPastTheLimitOnBytesIsRefusedBeforeItIsRead(t *testing.T) {
	w := newWorld(t)
	status, body := answerOn(t, stall(w, "POST /api/plans", 241<<20, 10))
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)
	assert.Contains(t, body, "limit of 128 MiB")
	w.As("admin").Refused("plan_too_large", "POST /plans", bytes.NewReader(inflatingTo(200)))
}

func TestAPlanThatNeedsTooMuchMemoryIsRefusedHoweverItComes(t *testing.T) {
	testenv.Slow(t, "plans of many megabytes")
	w := newWorld(t)
	admin, costly := w.As("admin"), smallObjects(1_500_000)
	assert.Contains(t, admin.Refused("plan_too_large", "POST /plans", bytes.NewReader(costly)).Detail, "MiB of memory")

	admin.Deploy("app", devtest.Definition("dev"))
	op := admin.Start("app", operation.Request{Kind: protocol.Plan})
	assert.False(t, w.NextRunner().Claimed().Submit(costly))
	assert.Contains(t, admin.Reread(op).Message, "MiB of memory")
}

func TestCodeThatWouldTakeTooMuchMemoryIsRefusedBeforeItIsParsed(t *testing.T) {
	admin, list := newWorld(t).As("admin"), "["+strings.Repeat("1,", 1_100_000)+"1]"
	for file, text := range map[string]string{"more.rego": "package more\nlist := " + list, "data.yaml": "list: " + list} {
		err := admin.Try("POST /guardrails", devtest.Object{"name": "long", "files": devtest.Object{
			"main.rego": "package main\ndeny if data.list[0] == 1", file: text,
		}}, nil)
		assert.ErrorContains(t, err, "words and signs", file)
	}
	repo := testenv.NewRepo(t)
	commit := repo.Commit(map[string]string{"main.tf": "locals { list = " + list + " }"})
	admin.Must("POST /modules", devtest.Object{"name": "long", "repository": devtest.Object{"url": repo.Dir}})
	assert.ErrorContains(t, admin.Try("POST /modules/long/versions",
		devtest.Object{"version": "1.0.0", "ref": commit}, nil), "words and signs")
}
