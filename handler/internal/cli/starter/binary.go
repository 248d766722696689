package starter

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"
)

// The routes of [BinaryHandler].
const (
	BinaryPath   = "/api/runner/binary"
	ChecksumPath = "/api/runner/checksum"
)

// runnerPlatform is the operating system and processor of the machines that the starter pipelines run on.
const runnerPlatform = "linux/amd64"

// binary is a program that can be used as the runner. Its file is kept open, so that the bytes served always match the
// checksum, even after an upgrade replaces the file on disk.
type binary struct {
	file     io.ReaderAt
	size     int64
	checksum string
}

var ownBinary = sync.OnceValues(func() (*binary, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("this program cannot find its file: %w", err)
	}
	return openBinary(path, runtime.GOOS+"/"+runtime.GOARCH)
})

func openBinary(path, platform string) (*binary, error) {
	if platform != runnerPlatform {
		return nil, fmt.Errorf("this program is built for %s, and the pipeline runs on %s", platform, runnerPlatform)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("this program cannot open its file: %w", err)
	}
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("this program cannot read its file: %w", err)
	}
	return &binary{file: file, size: size, checksum: hex.EncodeToString(sum.Sum(nil))}, nil
}

// Checksum returns the SHA-256, in hex, of the runner that [BinaryHandler] serves.
func Checksum() (string, error) {
	program, err := ownBinary()
	if err != nil {
		return "", err
	}
	return program.checksum, nil
}

// BinaryHandler serves the running program at [BinaryPath], and its SHA-256 in hex at [ChecksumPath]. Neither is
// secret, so the routes need no sign-in.
func BinaryHandler() http.Handler { return binaryHandler(ownBinary) }

func binaryHandler(open func() (*binary, error)) http.Handler {
	mux := http.NewServeMux()
	handle := func(path string, serve func(http.ResponseWriter, *http.Request, *binary)) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-cache")
			program, err := open()
			if err != nil {
				slog.WarnContext(r.Context(), "cannot serve the runner program", "error", err)
				writeUnavailable(w)
				return
			}
			serve(w, r, program)
		})
	}
	handle(BinaryPath, func(w http.ResponseWriter, r *http.Request, program *binary) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("ETag", `"`+program.checksum+`"`)
		http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(program.file, 0, program.size))
	})
	handle(ChecksumPath, func(w http.ResponseWriter, _ *http.Request, program *binary) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = fmt.Fprintln(w, program.checksum)
	})
	return mux
}

func writeUnavailable(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(http.StatusNotFound)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"status": http.StatusNotFound, "title": http.StatusText(http.StatusNotFound), "code": "runner_unavailable",
		"detail": "This service has no " + runnerPlatform + " runner to download. Build one from the same commit, " +
			"put it where your pipeline can fetch it, and set PLANGATE_RUNNER_URL and PLANGATE_RUNNER_SHA256 there.",
	})
}
