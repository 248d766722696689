package app

import (
	"context"

	"github.com/plangate/plangate/handler/internal/adapter/arm"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/state"
	"github.com/plangate/plangate/handler/internal/workflow/doctor"
)

type doctorServices struct {
	Doctor *doctor.Service
}

// addDoctor adds the tests of set-ups.
func (a *App) addDoctor() {
	h := a.hosts
	a.Doctor = &doctor.Service{
		Runners: a.Runners, Connections: a.Connections, States: a.States, Azure: h.azureAs, Now: a.parts.Now,
		Tenants: a.Tenants,
		Hosts:   map[connection.Kind]doctor.Host{connection.GitHub: h.github, connection.AzureDevOps: h.azureDevOps},
	}
	a.router.MountDoctor(a.Doctor)
}

func (h *hosts) azureAs(c connection.Credential) (doctor.Azure, error) {
	credential, err := h.azureCredential(c)
	if err != nil {
		return nil, err
	}
	identity, err := arm.NewIdentity(c.Settings["client_id"], credential, h.outside.client())
	return azureIdentity{identity}, err
}

type azureIdentity struct{ *arm.Identity }

func (i azureIdentity) CheckBlobAccess(ctx context.Context, at state.Location) error {
	return i.Identity.CheckBlobAccess(ctx, inARM(at))
}
