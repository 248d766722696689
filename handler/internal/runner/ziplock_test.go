package runner

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plangate/plangate/handler/internal/terraform/protocol"
	"github.com/plangate/plangate/handler/internal/terraform/rootmodule"
)

func TestALockWithOnlyAZipFilesChecksumAcceptsNoUnpackedPackage(t *testing.T) {
	onEachEngine(t, func(t *testing.T, d *deployment) {
		null, checksum := d.provider("null"), d.mirrorPacked("as released")
		files := map[string]string{
			"infra/main.tf": nullResource,
			"infra/" + rootmodule.LockFile: fmt.Sprintf("provider %q {\nversion = %q\nhashes = [%q]\n}\n",
				null.Source, null.Version, checksum),
		}
		packed := d.fromRepository(protocol.Plan, files)
		require.NoError(t, packed.run(t.Context()))
		assert.Equal(t, []string{checksum}, packed.report.Resolution.Providers[0].Hashes)

		d.env = nil // The shared mirror is unpacked.
		unpacked := d.fromRepository(protocol.Plan, files)
		require.Error(t, unpacked.run(t.Context()))
		assert.Contains(t, unpacked.result.Error, "a provider's package is not the one that was locked")
	})
}
