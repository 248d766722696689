package app

import (
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
)

// addWarnings connects the services whose changes can leave too few approvers to the quorum service, which knows who
// may approve each plan.
func (a *App) addWarnings() {
	a.Deployments.Warn = a.quorum.WarnOfEdit
	a.Connections.Warn = a.quorum.WarnOfChange(connection.Noun)
	a.VariableSets.Warn = a.quorum.WarnOfChange(variableset.Noun)
	a.Environments.Warn = a.quorum.WarnOfGates
	a.Access.Warn = a.quorum.WarnOfLoss
}
