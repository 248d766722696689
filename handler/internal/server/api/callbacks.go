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

// FromRunner is what every callback carries.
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
		c.Body = &inflater{packed: f.body}
	}
	return c
}

// inflater reads nothing until it is read, which is after the caller has proved itself.
type inflater struct {
	packed io.Reader
	plain  *gzip.Reader
}

func (r *inflater) Read(p []byte) (n int, err error) {
	if r.plain == nil {
		r.plain, err = gzip.NewReader(r.packed)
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
	operations := r.Jobs
	mountStep[protocol.Claim](r, protocol.StepClaim, "Claim an operation, and get its job", operations.Claim)
	mountStep[nothing](r, protocol.StepHeartbeat, "Keep an operation alive, and hear of its cancellation",
		operations.Heartbeat)
	mountStep[protocol.PlanReport](r, protocol.StepPlan, "Submit a plan, and get a grant or a refusal",
		operations.SubmitPlan)
	mountStep[protocol.Result](r, protocol.StepResult, "Report how the run ended",
		func(ctx context.Context, c job.Callback) (nothing, error) {
			return nothing{}, operations.SubmitResult(ctx, c)
		})

	mountStep[protocol.ModuleRequest](r, protocol.StepModules,
		"Ask for a module of the library or of a connected git host", operations.SupplyModule)
	upload := at("POST /callbacks/{handle}/"+protocol.StepPackages, "callback-packages", "Hand over a downloaded module").
		streams(&huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
			"application/gzip": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
		}})
	add(r, upload, upload.operation(runnerScheme), func(ctx context.Context, in *FromRunner) (*answer[nothing], error) {
		return &answer[nothing]{}, operations.TakePackage(ctx, in.callback())
	})
	archive := at("GET /callbacks/{handle}/archives/{digest}", "callback-archive", "Fetch pinned code")
	add(r, archive, archive.operation(runnerScheme), func(ctx context.Context, in *archiveRequest) (*download, error) {
		data, err := operations.Archive(ctx, in.callback(), in.Digest)
		return &download{ContentType: "application/gzip", Body: data}, err
	})
}

// mountStep adds the route of a step whose body is a B.
func mountStep[B, A any](r *Router, step, summary string, call func(context.Context, job.Callback) (A, error)) {
	schema := r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[B](), true, "")
	rt := at("POST /callbacks/{handle}/"+step, "callback-"+step, summary).
		streams(jsonBody("It may be compressed with gzip.", schema))
	add(r, rt, rt.operation(runnerScheme), func(ctx context.Context, in *FromRunner) (*answer[A], error) {
		body, err := call(ctx, in.callback())
		return &answer[A]{Body: body}, err
	})
}
