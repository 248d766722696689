package app

import (
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/variableset"
)

// addWarnings has each service whose acts can leave too few approvers ask the one that knows a plan's authors.
func (a *App) addWarnings() {
	a.Deployments.Warn = a.Operations.WarnOfEdit
	a.Connections.Warn = a.Operations.WarnOfChange(connection.Noun)
	a.VariableSets.Warn = a.Operations.WarnOfChange(variableset.Noun)
	a.Environments.Warn = a.Operations.WarnOfGates
	a.Access.Warn = a.Operations.WarnOfLoss
}
