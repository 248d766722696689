package gate

import "fmt"

// This file has the gates that rest on other deployments.

// outputs holds a plan that was made with a value which another deployment no longer has, or no longer shares. A
// destroy keeps the values that were last applied.
func (f Facts) outputs(a Attempt) Holds {
	if len(f.Deployment.Upstream) == 0 || a.Destroy || f.cannotBePinned() {
		return nil
	}
	changed, err := f.ChangedOutputs.require("the outputs of other deployments")
	if err != nil || len(changed) == 0 {
		return refusedBy(err)
	}
	message := fmt.Sprintf("%s has changed since the plan was made; make a new plan", changed[0])
	return Holds{{Code: CodeSuperseded, Message: message, startsWithName: true}}
}

// promotion holds a version that has not been applied in the deployment that this one is promoted from.
func (f Facts) promotion() Holds {
	if f.Deployment.PromoteFrom.ID == "" || f.cannotBePinned() {
		return nil
	}
	_, err := f.Promotion.require("the applies of " + f.Deployment.PromoteFrom.Name)
	return refusedBy(err)
}

// cannotBePinned reports whether the attempt is held for that already. Nothing further has been read then.
func (f Facts) cannotBePinned() bool { return f.Uses.refusal != nil }
