// Package github runs operations in GitHub Actions, reads repositories, and posts commit statuses and pull request
// comments. It supports github.com, GHE.com and GitHub Enterprise Server.
package github

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	gh "github.com/google/go-github/v66/github"

	"github.com/plangate/plangate/handler/internal/adapter/hostapi"
	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/catalog/connection"
	"github.com/plangate/plangate/handler/internal/catalog/dispatch"
	"github.com/plangate/plangate/handler/internal/catalog/source"
	"github.com/plangate/plangate/handler/internal/catalog/vcs"
)

// The permissions that calls need, as GitHub's settings name them.
const (
	needsRepository   = "access to the repository"
	needsActions      = `the permission "Actions: read and write"`
	needsContents     = `the permission "Contents: read"`
	needsStatuses     = `the permission "Commit statuses: read and write"`
	needsPullRequests = `the permission "Pull requests: read and write"`
)

var product = hostapi.Product{Name: "GitHub", HasQuota: true}

// Config is what a [Client] needs. Without an Audience it accepts no workload token.
type Config = hostapi.Config

// Client calls GitHub on behalf of any connection of kind github. It is safe for concurrent use. Share one Client,
// because it caches tokens, signing keys and rate limits.
type Client struct {
	config  Config
	clients *hostapi.ClientCache[*siteClient]
	issuers *hostapi.Issuers
}

var _ interface {
	dispatch.Platform
	dispatch.Diagnoser
	source.Host
	vcs.Host
} = (*Client)(nil)

// New returns a client. It makes no call.
func New(config Config) *Client {
	c := &Client{config: config.WithDefaults()}
	c.clients = hostapi.NewClientCache(c.config, connection.GitHub, c.newSiteClient)
	c.issuers = hostapi.NewIssuers(c.config)
	return c
}

// siteClient calls one GitHub site as one version of one connection.
type siteClient struct {
	*hostapi.Endpoint
	site site
	http *http.Client
	// app is nil if the connection has a token instead of a key.
	app *installation
	// noRunDetails is set once the server has shown that it cannot return the id of a dispatched run.
	noRunDetails atomic.Bool
}

func (c *Client) newSiteClient(credential connection.Credential) (*siteClient, error) {
	site, err := siteOf(credential.Connection)
	if err != nil {
		return nil, err
	}
	client := &siteClient{Endpoint: hostapi.NewEndpoint(c.config, product, credential.Name, site.api), site: site}
	tokens := hostapi.StaticToken("Bearer " + credential.Secrets["token"].Reveal())
	if credential.Settings["app_id"] != "" {
		client.app, err = client.installation(credential, c.config.Now)
		if err != nil {
			return nil, err
		}
		tokens = client.app.token
	}
	client.http = client.Client(tokens)
	return client, nil
}

// api returns a new go-github client for each call, because a long-lived one would track rate limits itself and
// overrule the endpoint's tracking.
func (s *siteClient) api() *gh.Client { return s.site.client(s.http) }

// repository is a repository, together with the client that reads it.
type repository struct {
	*siteClient
	owner, name string
}

func (r repository) String() string { return r.owner + "/" + r.name }

var fullNamePattern = regexp.MustCompile(`^(\w[\w.-]{0,99})/([\w.-]{1,100})$`)

// repository parses OWNER/NAME. It refuses a name that could lead to a different path of the API.
func (s *siteClient) repository(field, fullName string) (repository, error) {
	match := fullNamePattern.FindStringSubmatch(fullName)
	if match == nil || strings.Trim(match[2], ".") == "" {
		return repository{}, problem.InField(field, "name one repository, as OWNER/NAME, with no path after it")
	}
	return repository{siteClient: s, owner: match[1], name: match[2]}, nil
}

func (r repository) describe(ctx context.Context) (*gh.Repository, error) {
	described, _, err := r.api().Repositories.Get(ctx, r.owner, r.name)
	return described, r.Explain(err, "read the repository "+r.String(), needsRepository)
}

// site holds the addresses of one GitHub installation: its web pages, its API and the issuer of its workload tokens.
type site struct {
	web, api *url.URL
	issuer   string
}

func siteOf(c connection.Connection) (site, error) {
	address := c.Settings["url"]
	if address == "" {
		address = "https://github.com"
	}
	web, err := hostapi.ParseAddress(c.Name, address)
	if err != nil {
		return site{}, err
	}
	if web.Path != "" || web.Host == "api.github.com" {
		return site{}, problem.InField("connection",
			"the url of %q must be the address of GitHub's pages with no path, such as https://github.com", c.Name)
	}
	api := &url.URL{Scheme: "https", Host: "api." + web.Host, Path: "/"}
	switch {
	case web.Host == "github.com":
		return site{web, api, "https://token.actions.githubusercontent.com"}, nil
	case strings.HasSuffix(web.Host, ".ghe.com"):
		return site{web, api, "https://token.actions." + web.Host}, nil
	default:
		api.Host, api.Path = web.Host, "/api/v3/"
		return site{web, api, web.String() + "/_services/token"}, nil
	}
}

func (s site) client(through *http.Client) *gh.Client {
	client := gh.NewClient(through)
	client.BaseURL, client.UserAgent = s.api, "plangate"
	return client
}

// isOwnAddress reports whether an address is on the site's host or on a subdomain of it, as download links are.
func (s site) isOwnAddress(address *url.URL) bool {
	return address.Scheme == "https" && strings.HasSuffix("."+strings.ToLower(address.Host), "."+s.web.Host)
}
