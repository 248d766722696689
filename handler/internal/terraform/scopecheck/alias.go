package scopecheck

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Alias is a provider configuration of a deployment, with the limits of its connection.
type Alias struct {
	Name string
	// Provider is the end of a source address, such as hashicorp/azurerm or azurerm. Empty fits every provider.
	Provider   string
	ReadOnly   bool
	Connection string
	// Subscription is that of an Azure connection. An Azure alias without one signs in as [Limits.Default].
	Subscription string
	// Groups are the resource groups in which it may make changes. None means no limit.
	Groups []string
	// ProviderAlias is true for a connection of a handwritten root module that signs in only the root's provider
	// blocks whose alias is Name.
	ProviderAlias bool
}

func (a Alias) configures(source string) bool {
	return a.Provider == "" || strings.HasSuffix("/"+strings.ToLower(source), "/"+strings.ToLower(a.Provider))
}

// signsIn reports whether a handwritten root module's provider takes this connection's kind of credential.
func (a Alias) signsIn(source string) bool {
	// google and google-beta share a credential.
	a.Provider, source = strings.TrimSuffix(a.Provider, "-beta"), strings.TrimSuffix(source, "-beta")
	return isAzure(a.Provider) && isAzure(source) || a.configures(source)
}

func (a Alias) limited() bool { return a.ReadOnly || len(a.Groups) > 0 }

func (a Alias) contains(p place) bool {
	return (a.Subscription == "" || p.subscription == "" || strings.EqualFold(a.Subscription, p.subscription)) &&
		slices.ContainsFunc(a.Groups, func(group string) bool { return strings.EqualFold(group, p.group) })
}

func (a Alias) limit() string {
	const shown = 5
	groups := strings.Join(a.Groups[:min(shown, len(a.Groups))], ", ")
	if len(a.Groups) > shown {
		groups += fmt.Sprintf(" and %d more", len(a.Groups)-shown)
	}
	return fmt.Sprintf("The connection %q of the alias %q is limited to %s", a.Connection, a.Name, groups)
}

// isAzure reports whether a provider signs in to Azure with the ARM_* variables.
func isAzure(source string) bool {
	return path.Base(source) == "azurerm" || isAzAPI(source) || isEntra(source)
}

func isAzAPI(source string) bool { return path.Base(source) == "azapi" }

func isEntra(source string) bool {
	return path.Base(source) == "azuread" || path.Base(source) == "msgraph"
}

// signer returns the limits on a provider's configuration in the root module. The default one has no name.
func (l Limits) signer(source, name string) Alias {
	if l.Handwritten {
		return l.handwrittenSigner(source, name)
	}
	own := l.find(func(a Alias) bool { return a.Name == name && a.configures(source) })
	if own.Subscription == "" && !own.limited() && isAzure(source) && l.Default != "" {
		return l.find(func(a Alias) bool { return a.Name == l.Default })
	}
	return own
}

func (l Limits) handwrittenSigner(source, name string) Alias {
	own := l.find(func(a Alias) bool { return a.ProviderAlias && a.Name == name && a.signsIn(source) })
	// No connection is passed to a block of msgraph, which therefore always signs in by the environment.
	if own.ProviderAlias && path.Base(source) != "msgraph" {
		return own
	}
	if isAzure(source) && l.Default != "" {
		return l.find(func(a Alias) bool { return a.Name == l.Default })
	}
	// A connection of plain variables fits every provider, and must not hide the limits of the provider's own.
	isDefault := func(a Alias) bool { return !a.ProviderAlias && a.signsIn(source) }
	if limited := l.find(func(a Alias) bool { return isDefault(a) && a.limited() }); limited.limited() {
		return limited
	}
	return l.find(func(a Alias) bool { return isDefault(a) && a.Provider != "" })
}

func (l Limits) find(match func(Alias) bool) Alias {
	if i := slices.IndexFunc(l.Aliases, match); i >= 0 {
		return l.Aliases[i]
	}
	return Alias{}
}

// suspects returns the aliases through which an object may be changed, where the plan does not say.
func (l Limits) suspects(o *object) []Alias {
	var passed []string
	narrowed := false
	if steps := strings.Split(o.blockAddress, "."); len(steps) > 2 && steps[0] == "module" {
		passed, narrowed = l.Calls[steps[1]]
	}
	var suspects []Alias
	for _, a := range l.Aliases {
		fits := a.configures(o.provider) || l.Handwritten && a.signsIn(o.provider)
		if fits && (!narrowed || slices.Contains(passed, a.Name)) {
			suspects = append(suspects, l.signer(o.provider, a.Name))
		}
	}
	if !narrowed || len(suspects) == 0 {
		suspects = append(suspects, l.signer(o.provider, ""))
	}
	return suspects
}

// owners narrows suspects to those with the best claim to a place: the aliases that name its group, or else those
// that have its whole subscription. So a deletion passes only where a read-write alias could make it and no read-only
// alias has as good a claim. If none has a claim, all remain.
func owners(suspects []Alias, p place) []Alias {
	var ofGroup, ofSubscription []Alias
	for _, a := range suspects {
		switch {
		case p.subscription == "":
		case a.contains(p):
			ofGroup = append(ofGroup, a)
		case len(a.Groups) > 0:
		case strings.EqualFold(a.Subscription, p.subscription), a.ReadOnly && a.Subscription == "":
			ofSubscription = append(ofSubscription, a)
		}
	}
	for _, claimants := range [][]Alias{ofGroup, ofSubscription} {
		if len(claimants) > 0 {
			return claimants
		}
	}
	return suspects
}
