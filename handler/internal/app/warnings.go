package app

import (
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
)

// addWarnings has each service whose acts can leave too few approvers ask the one that knows a plan's authors.
func (a *App) addWarnings() {
	a.Deployments.Warn = a.quorum.WarnOfEdit
	a.Connections.Warn = a.quorum.WarnOfChange(connection.Noun)
	a.VariableSets.Warn = a.quorum.WarnOfChange(variableset.Noun)
	a.Environments.Warn = a.quorum.WarnOfGates
	a.Access.Warn = a.quorum.WarnOfLoss
}
