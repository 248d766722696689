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

// responseMemoryFactor estimates the memory that each byte of a response needs, including the values that the response
// was encoded from.
const responseMemoryFactor = 6

// Bounded gives each request a lease on the memory budget, and sets deadlines for its body and its response. A client
// therefore cannot hold memory by stalling.
func Bounded(budget *memory.Budget, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, end := budget.Begin(r.Context())
		defer end()
		// Setting a deadline fails only if there is no connection, in which case there is no client to wait for.
		connection := http.NewResponseController(w)
		body := &timedBody{ReadCloser: r.Body, timer: transferTimer{ctx: ctx, setDeadline: connection.SetReadDeadline}}
		response := &timedResponse{ResponseWriter: w,
			timer: transferTimer{ctx: ctx, setDeadline: connection.SetWriteDeadline}}
		r = r.WithContext(ctx)
		if r.ContentLength != 0 {
			// If the handler leaves a short body unread, net/http reads the rest of it, and that needs a deadline too.
			_ = connection.SetReadDeadline(time.Now().Add(maxPause))
			r.Body = body
		}
		if r.ContentLength > memory.MaxUpload {
			body.err = memory.ErrTooLarge
		}
		if r.ContentLength < 0 || r.ContentLength > chunkSize {
			response.body = body
		}
		next.ServeHTTP(response, r)
		end()
		_ = connection.SetWriteDeadline(time.Now().Add(maxPause))
		if response.refusal != nil {
			response.sendRefusal(connection)
		}
	})
}

type timedBody struct {
	io.ReadCloser
	timer transferTimer
	err   error
}

func (b *timedBody) Read(p []byte) (int, error) {
	// No deadline may be set after the body has ended. If it expired, net/http would cancel the request as if the client
	// had disconnected.
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.timer.move(b.ReadCloser.Read, p)
	b.err = err
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.err = problem.New(http.StatusRequestTimeout, "body_timeout",
			"The body came too slowly. Each %d KiB may take %.0f seconds, or %.0f while others wait for memory, and the "+
				"whole %.0f minutes. Send it again.", chunkSize>>10, maxPause.Seconds(), busyPause.Seconds(),
			maxTransfer.Minutes())
	case err != nil && !errors.Is(err, io.EOF):
		b.err = problem.New(problem.Malformed, "malformed", "The body could not be read to its end; send it again.")
	}
	return n, b.err
}

// mayStillArrive reports whether the client may still be sending the body.
func (b *timedBody) mayStillArrive() bool {
	return b.err == nil || errors.Is(b.err, memory.ErrTooLarge)
}

type timedResponse struct {
	http.ResponseWriter
	timer transferTimer
	// body is set only if the request's body is longer than one chunk, or of unknown length.
	body *timedBody
	// refusal and status buffer an error response that the handler wrote before the whole body had arrived.
	refusal *bytes.Buffer
	status  int
}

func (w *timedResponse) WriteHeader(status int) {
	if status >= http.StatusBadRequest && w.body != nil && w.body.mayStillArrive() {
		w.status, w.refusal = status, new(bytes.Buffer)
		return
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *timedResponse) Write(p []byte) (written int, err error) {
	if w.refusal != nil {
		return w.refusal.Write(p)
	}
	if len(p) <= chunkSize {
		return w.timer.move(w.ResponseWriter.Write, p)
	}
	// A long response is written in one call, after the work is done. The memory for that work is released here, so that
	// a slow client does not hold it.
	memory.Shrink(w.timer.ctx, responseMemoryFactor*int64(len(p)))
	for part := range slices.Chunk(p, chunkSize) {
		n, err := w.timer.move(w.ResponseWriter.Write, part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// sendRefusal sends the buffered error response, and then discards the rest of the body. Many clients read no response
// until they have sent everything, and would otherwise see only a broken connection.
func (w *timedResponse) sendRefusal(connection *http.ResponseController) {
	w.Header().Set("Connection", "close")
	w.Header().Set("Content-Length", strconv.Itoa(w.refusal.Len()))
	w.ResponseWriter.WriteHeader(w.status)
	if _, err := w.refusal.WriteTo(w.ResponseWriter); err == nil && connection.Flush() == nil {
		w.body.err = nil
		_, _ = io.Copy(io.Discard, w.body)
	}
}

// Unwrap lets [http.ResponseController] reach the connection.
func (w *timedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }
