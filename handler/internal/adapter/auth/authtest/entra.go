package authtest

// ClientID is the application that asked for the Entra tokens.
const ClientID = "c11e0000-0000-4000-8000-000000000001"

// Entra issues one version of one tenant's access tokens.
type Entra struct {
	*Issuer
	claims Claims
}

// EntraV1 adds the issuer of a tenant's v1 tokens.
func (s *Server) EntraV1(tenant string) Entra {
	s.t.Helper()
	return Entra{
		s.addIssuer("https://sts.windows.net/"+tenant+"/", "https://login.windows.net/common/discovery/keys", entraKey),
		Claims{"tid": tenant, "ver": "1.0", "appid": ClientID},
	}
}

// EntraV2 adds the issuer of a tenant's v2 tokens.
func (s *Server) EntraV2(tenant string) Entra {
	s.t.Helper()
	base := "https://login.microsoftonline.com/" + tenant
	return Entra{
		s.addIssuer(base+"/v2.0", base+"/discovery/v2.0/keys", entraKey),
		Claims{"tid": tenant, "ver": "2.0", "azp": ClientID},
	}
}

// UserToken signs the access token of the person with this object id.
func (e Entra) UserToken(oid, audience string, more Claims) string {
	e.server.t.Helper()
	return e.Token(e.claims, Claims{"oid": oid, "sub": "pairwise-" + oid, "aud": audience, "scp": "access"}, more)
}

// AppToken signs the app-only access token of the service principal with this object id.
func (e Entra) AppToken(oid, audience string, more Claims) string {
	e.server.t.Helper()
	return e.Token(e.claims, Claims{"oid": oid, "sub": oid, "aud": audience}, more)
}
