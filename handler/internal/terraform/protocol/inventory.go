package protocol

// Inventory lists the managed objects in a state.
type Inventory struct {
	Objects []Object `json:"objects"`
}

// Object is all that the service learns of one object. A value is absent if it is marked as sensitive, or holds a
// secret.
type Object struct {
	Address  string `json:"address"`
	Type     string `json:"type"`
	ID       string `json:"id,omitempty" doc:"Its id in the cloud, if that is globally unique."`
	Name     string `json:"name,omitempty"`
	Location string `json:"location,omitempty"`
}

// Scrubbed returns the object without the values in which scrub finds a secret. Its address keeps a marker in the
// secret's place, as it does in a plan.
func (o Object) Scrubbed(scrub func(string) string) Object {
	unlessSecret := func(value string) string {
		if scrub(value) != value {
			return ""
		}
		return value
	}
	return Object{
		Address: scrub(o.Address), Type: o.Type,
		ID: unlessSecret(o.ID), Name: unlessSecret(o.Name), Location: unlessSecret(o.Location),
	}
}
