package operation

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/core/deployment"
)

// Handle names an operation to runners and tasks, which have no caller. Knowing one proves nothing.
type Handle struct {
	Tenant string
	// Deployment is the deployment's id.
	Deployment string
	Number     int
}

func (h Handle) String() string {
	return fmt.Sprintf("%s.%s.%d", base64.RawURLEncoding.EncodeToString([]byte(h.Tenant)), h.Deployment, h.Number)
}

// ParseHandle reads what [Handle.String] has written.
func ParseHandle(text string) (Handle, bool) {
	parts := strings.Split(text, ".")
	if len(parts) != 3 {
		return Handle{}, false
	}
	// A part that cannot be decoded fails the comparison below.
	tenant, _ := base64.RawURLEncoding.DecodeString(parts[0])
	number, _ := strconv.Atoi(parts[2])
	h := Handle{Tenant: string(tenant), Deployment: parts[1], Number: number}
	return h, number > 0 && h.String() == text
}

// HandleOf returns the handle of one of a deployment's operations.
func HandleOf(d deployment.Record, number int) Handle {
	return Handle{Tenant: d.Tenant, Deployment: d.ID, Number: number}
}
