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
	// Provider is the end of a source address, such as hashicorp/azurerm or azurerm. If it is empty, the alias matches
	// every provider.
	Provider   string
	ReadOnly   bool
	Connection string
	// Subscription is the subscription of an Azure connection. An Azure alias without a subscription signs in as
	// [Limits.Default].
	Subscription string
	// Groups are the resource groups in which the alias may make changes. If there are none, there is no limit.
	Groups []string
	// ProviderAlias applies to a handwritten root module. If it is true, the connection is used only by the root
	// module's provider blocks whose alias is Name.
	ProviderAlias bool
}

func (a Alias) configures(source string) bool {
	return a.Provider == "" || strings.HasSuffix("/"+strings.ToLower(source), "/"+strings.ToLower(a.Provider))
}

// signsIn reports whether a provider of a handwritten root module signs in with this connection's kind of credential.
func (a Alias) signsIn(source string) bool {
	// google and google-beta share a credential.
	a.Provider, source = strings.TrimSuffix(a.Provider, "-beta"), strings.TrimSuffix(source, "-beta")
	return isAzure(a.Provider) && isAzure(source) || a.configures(source)
}

func (a Alias) limited() bool { return a.ReadOnly || len(a.Groups) > 0 }

func (a Alias) contains(p place) bool {
	sameSubscription := a.Subscription == "" || p.subscription == "" ||
		strings.EqualFold(a.Subscription, p.subscription)
	return sameSubscription &&
		slices.ContainsFunc(a.Groups, func(group string) bool { return strings.EqualFold(group, p.group) })
}

func (a Alias) describeLimit() string {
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

// aliasFor returns the alias whose credential a provider configuration of the root module uses. The name is the
// configuration's own alias, which is empty for the default configuration.
func (l Limits) aliasFor(source, name string) Alias {
	if l.Handwritten {
		return l.handwrittenAliasFor(source, name)
	}
	own := l.find(func(a Alias) bool { return a.Name == name && a.configures(source) })
	if own.Subscription == "" && !own.limited() && isAzure(source) && l.Default != "" {
		return l.find(func(a Alias) bool { return a.Name == l.Default })
	}
	return own
}

func (l Limits) handwrittenAliasFor(source, name string) Alias {
	own := l.find(func(a Alias) bool { return a.ProviderAlias && a.Name == name && a.signsIn(source) })
	// Plangate passes no connection to an msgraph block, so that provider always signs in with the environment
	// variables.
	if own.ProviderAlias && path.Base(source) != "msgraph" {
		return own
	}
	if isAzure(source) && l.Default != "" {
		return l.find(func(a Alias) bool { return a.Name == l.Default })
	}
	// A connection that only sets variables matches every provider. It must not hide the limits of the provider's own
	// connection, so a connection with limits is looked for first.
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

// candidates returns the aliases that a change might use, for a change whose alias the plan does not show.
func (l Limits) candidates(obj *object) []Alias {
	var passed []string
	narrowed := false
	if steps := strings.Split(obj.blockAddress, "."); len(steps) > 2 && steps[0] == "module" {
		passed, narrowed = l.Calls[steps[1]]
	}
	var candidates []Alias
	for _, a := range l.Aliases {
		fits := a.configures(obj.provider) || l.Handwritten && a.signsIn(obj.provider)
		if fits && (!narrowed || slices.Contains(passed, a.Name)) {
			candidates = append(candidates, l.aliasFor(obj.provider, a.Name))
		}
	}
	if !narrowed || len(candidates) == 0 {
		candidates = append(candidates, l.aliasFor(obj.provider, ""))
	}
	return candidates
}

// likelyOwners narrows the candidates to the aliases that most probably manage a place. Those are the aliases that list
// its resource group or, if there are none, the aliases for its whole subscription. If there are none of those either,
// all candidates remain.
//
// So a deletion is allowed only if a read-write alias could make it, and no read-only alias matches equally well.
func likelyOwners(candidates []Alias, p place) []Alias {
	var ofGroup, ofSubscription []Alias
	for _, a := range candidates {
		switch {
		case p.subscription == "":
			// Without a subscription, the place does not show who manages it.
		case a.contains(p):
			ofGroup = append(ofGroup, a)
		case len(a.Groups) > 0:
			// The alias is limited to other groups.
		case strings.EqualFold(a.Subscription, p.subscription), a.ReadOnly && a.Subscription == "":
			ofSubscription = append(ofSubscription, a)
		}
	}
	for _, matches := range [][]Alias{ofGroup, ofSubscription} {
		if len(matches) > 0 {
			return matches
		}
	}
	return candidates
}
