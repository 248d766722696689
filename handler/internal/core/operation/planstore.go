package operation

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/storage/store"
	"github.com/plangate/plangate/handler/internal/terraform/plan"
	"github.com/plangate/plangate/handler/internal/terraform/report"
)

// The blobs of an operation. A plan carries the engine's own format version.
const (
	planBlob   = "plan.json.gz"
	reportBlob = "report"
	resultBlob = "result"
)

func (s subject) blob(sum, kind string) string {
	return s.deployment.BlobName("operations", strconv.Itoa(s.op.Number), sum, kind)
}

func (s *Service) savePlan(ctx context.Context, sub subject, sum string, p *plan.Plan, r report.Report) error {
	data, err := p.JSON()
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(data); err != nil || w.Close() != nil {
		return fmt.Errorf("compressing the plan of %s: %w", sub.op.Title(), err)
	}
	if err := s.Blobs.Put(ctx, sub.blob(sum, planBlob), packed.Bytes()); err != nil {
		return err
	}
	return store.SaveBlob(ctx, s.Blobs, sub.blob(sum, reportBlob), r)
}

func (s *Service) loadPlan(ctx context.Context, sub subject) (*plan.Plan, error) {
	if err := sub.op.requirePlan(); err != nil {
		return nil, err
	}
	data, err := s.Blobs.Get(ctx, sub.blob(sub.op.PlanBlob, planBlob))
	if err != nil {
		return nil, sub.purged(err)
	}
	p, err := plan.Reading{Stored: true}.ParseWithin(ctx, data)
	if err == nil {
		sub.op.WithholdOutputs(p)
	}
	return p, err
}

func (s *Service) loadReport(ctx context.Context, sub subject) (report.Report, error) {
	if err := sub.op.requirePlan(); err != nil {
		return report.Report{}, err
	}
	r, err := store.LoadBlob[report.Report](ctx, s.Blobs, sub.blob(sub.op.PlanBlob, reportBlob))
	return r, sub.purged(err)
}

func (s subject) purged(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return problem.New(problem.Gone, "plan_purged",
			"The plan of %s has passed its retention. Its verdict and fingerprint remain in the evidence.", s.op.Title())
	}
	return err
}
