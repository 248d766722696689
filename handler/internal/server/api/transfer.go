package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/plangate/plangate/handler/internal/base/memory"
	"github.com/plangate/plangate/handler/internal/base/problem"
)

// answerFactor is the memory of an answer, and of the values that it was made from, for each of its bytes.
const answerFactor = 6

// Bounded gives each request a lease of the budget, and deadlines for its body and its answer, so that no caller holds
// memory by stalling.
func Bounded(budget *memory.Budget, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, end := budget.Begin(r.Context())
		defer end()
		// Setting a deadline fails only where there is no connection, and so nobody to wait for.
		connection := http.NewResponseController(w)
		body := &pacedBody{ReadCloser: r.Body, pace: pace{ctx: ctx, setDeadline: connection.SetReadDeadline}}
		answer := &pacedAnswer{ResponseWriter: w, pace: pace{ctx: ctx, setDeadline: connection.SetWriteDeadline}}
		r = r.WithContext(ctx)
		if r.ContentLength != 0 {
			// The server itself waits for the rest of a short body that the handler leaves unread.
			_ = connection.SetReadDeadline(time.Now().Add(maxPause))
			r.Body = body
		}
		if r.ContentLength > memory.MaxUpload {
			body.err = memory.ErrTooLarge
		}
		if r.ContentLength < 0 || r.ContentLength > piece {
			answer.body = body
		}
		next.ServeHTTP(answer, r)
		end()
		_ = connection.SetWriteDeadline(time.Now().Add(maxPause))
		if answer.refusal != nil {
			answer.refuse(connection)
		}
	})
}

type pacedBody struct {
	io.ReadCloser
	pace pace
	err  error
}

func (b *pacedBody) Read(p []byte) (int, error) {
	// After the body's end, a deadline that passes would count as the caller hanging up.
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.pace.move(b.ReadCloser.Read, p)
	b.err = err
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.err = problem.New(http.StatusRequestTimeout, "body_timeout",
			"The body came too slowly. Each %d KiB may take %.0f seconds, or %.0f while others wait for memory, and the "+
				"whole %.0f minutes. Send it again.", piece>>10, maxPause.Seconds(), busyPause.Seconds(), maxTransfer.Minutes())
	case err != nil && !errors.Is(err, io.EOF):
		b.err = problem.New(problem.Malformed, "malformed", "The body could not be read to its end; send it again.")
	}
	return n, b.err
}

// isComing reports whether the caller may still be sending.
func (b *pacedBody) isComing() bool { return b.err == nil || errors.Is(b.err, memory.ErrTooLarge) }

type pacedAnswer struct {
	http.ResponseWriter
	pace pace
	// body is set if the request's body is long.
	body *pacedBody
	// refusal holds back an answer with this status, which was made before the body's end.
	refusal *bytes.Buffer
	status  int
}

func (a *pacedAnswer) WriteHeader(status int) {
	if status >= http.StatusBadRequest && a.body != nil && a.body.isComing() {
		a.status, a.refusal = status, new(bytes.Buffer)
		return
	}
	a.ResponseWriter.WriteHeader(status)
}

func (a *pacedAnswer) Write(p []byte) (written int, err error) {
	if a.refusal != nil {
		return a.refusal.Write(p)
	}
	if len(p) <= piece {
		return a.pace.move(a.ResponseWriter.Write, p)
	}
	// A long answer comes whole, after the work. A slow reader need not hold what that took.
	memory.Shrink(a.pace.ctx, answerFactor*int64(len(p)))
	for part := range slices.Chunk(p, piece) {
		n, err := a.pace.move(a.ResponseWriter.Write, part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// refuse sends the whole refusal at once, and then drops the rest of the body. Many clients read no answer before they
// have sent everything, and would otherwise see only a broken connection.
func (a *pacedAnswer) refuse(connection *http.ResponseController) {
	a.Header().Set("Connection", "close")
	a.Header().Set("Content-Length", strconv.Itoa(a.refusal.Len()))
	a.ResponseWriter.WriteHeader(a.status)
	if _, err := a.refusal.WriteTo(a.ResponseWriter); err == nil && connection.Flush() == nil {
		a.body.err = nil
		_, _ = io.Copy(io.Discard, a.body)
	}
}

// Unwrap lets [http.ResponseController] reach the connection.
func (a *pacedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }
