package api

import (
	"compress/gzip"
	"context"
	"io"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/core/job"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// FromRunner holds the parts that every request from a runner has.
type FromRunner struct {
	Handle        string `path:"handle" maxLength:"400"`
	Authorization string `header:"Authorization" hidden:"true"`
	Encoding      string `header:"Content-Encoding" hidden:"true"`
	Nonce         string `header:"Plangate-Nonce" doc:"The operation's current nonce. Only claims, plans and results use one."`
	RunID         string `header:"Plangate-Run" maxLength:"64" doc:"The run's id, for a token that does not name it."`
	Streamed
}

func (f *FromRunner) callback() job.Callback {
	c := job.Callback{
		Handle: f.Handle,
		Token:  secret.New(bearer(f.Authorization)),
		RunID:  f.RunID,
		Nonce:  f.Nonce,
		Body:   f.body,
	}
	if f.Encoding == "gzip" {
		c.Body = &lazyGzipReader{compressed: f.body}
	}
	return c
}

// lazyGzipReader decompresses a body, but does not touch the body before the first call of Read. By then the service
// has authenticated the runner.
type lazyGzipReader struct {
	compressed io.Reader
	plain      *gzip.Reader
}

func (r *lazyGzipReader) Read(p []byte) (n int, err error) {
	if r.plain == nil {
		r.plain, err = gzip.NewReader(r.compressed)
		if err != nil {
			return 0, err
		}
	}
	return r.plain.Read(p)
}

type archiveRequest struct {
	FromRunner
	Digest string `path:"digest" maxLength:"64"`
}

// nothing is an empty object, with a name that OpenAPI can use.
type nothing struct{}

type answer[T any] struct{ Body T }

type download struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (r *Router) mountCallbacks() {
	jobs := r.Jobs
	mountStep[protocol.Claim](r, protocol.StepClaim, "Claim an operation, and get its job", jobs.Claim)
	mountStep[nothing](r, protocol.StepHeartbeat, "Send a heartbeat, and learn whether the operation was canceled",
		jobs.Heartbeat)
	mountStep[protocol.PlanReport](r, protocol.StepPlan, "Submit a plan, and get a grant or a refusal",
		jobs.SubmitPlan)
	mountStep[protocol.Result](r, protocol.StepResult, "Report how the run ended",
		func(ctx context.Context, c job.Callback) (nothing, error) {
			return nothing{}, jobs.SubmitResult(ctx, c)
		})

	mountStep[protocol.ModuleRequest](r, protocol.StepModules,
		"Request a module from the library or from a connected git host", jobs.SupplyModule)
	upload := at("POST /callbacks/{handle}/"+protocol.StepPackages, "callback-packages",
		"Upload a module that the runner has downloaded").
		streams(&huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
			"application/gzip": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
		}})
	add(r, upload, upload.operation(runnerScheme), func(ctx context.Context, in *FromRunner) (*answer[nothing], error) {
		return &answer[nothing]{}, jobs.TakePackage(ctx, in.callback())
	})
	archive := at("GET /callbacks/{handle}/archives/{digest}", "callback-archive", "Fetch pinned code")
	add(r, archive, archive.operation(runnerScheme), func(ctx context.Context, in *archiveRequest) (*download, error) {
		data, err := jobs.Archive(ctx, in.callback(), in.Digest)
		return &download{ContentType: "application/gzip", Body: data}, err
	})
}

// mountStep adds the route for one step of the runner protocol. The request's body is a B, and the response's is an A.
func mountStep[B, A any](r *Router, step, summary string, call func(context.Context, job.Callback) (A, error)) {
	schema := r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[B](), true, "")
	rt := at("POST /callbacks/{handle}/"+step, "callback-"+step, summary).
		streams(jsonBody("It may be compressed with gzip.", schema))
	add(r, rt, rt.operation(runnerScheme), func(ctx context.Context, in *FromRunner) (*answer[A], error) {
		body, err := call(ctx, in.callback())
		return &answer[A]{Body: body}, err
	})
}
