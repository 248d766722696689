package doctor

import (
	"context"
	"fmt"

	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/terraform/protocol"
)

// hostedPlatform is that of the machines that the starters' pipelines ask for.
const hostedPlatform = "linux_amd64"

// examineEngines checks that a machine which has no engine could download one. Only the default engine can fail, since
// a tenant may never use the others. One that is listed for other platforms alone is taken as meant for those.
func (s *Service) examineEngines(ctx context.Context, exam *dispatch.Diagnosis, tenant string) {
	settings, err := s.Tenants.Lookup(ctx, tenant)
	if err != nil {
		exam.Step(ctx, "engines", err)
		return
	}
	for i, engine := range settings.Engines() {
		step := dispatch.Step{Name: "engine " + engine.Name + " " + engine.Version}
		reviewed, listed := settings.Reviewed(engine)
		step.OK = reviewed.Checksums[hostedPlatform] != ""
		if !step.OK {
			step.Skipped, step.Message = listed || i > 0, lacksChecksum(engine)
		}
		*exam = append(*exam, step)
	}
}

func lacksChecksum(engine protocol.Engine) string {
	return fmt.Sprintf("%s %s has no checksum for %s, so a hosted machine cannot download it, and it runs only where "+
		"exactly that version is installed. Have an admin copy the zip file's line from the release's SHA256SUMS, and "+
		`add {"name": %[1]q, "version": %[2]q, "checksums": {%[3]q: "…"}} to "engines" with PUT /api/tenant. `+
		"That replaces all of the tenant's settings, so send the others too.",
		engine.Name, engine.Version, hostedPlatform)
}
