package cli

import "github.com/plangate/plangate/handler/internal/catalog/access"

// roleScope is the scope on which a role must be held.
type roleScope int

const (
	// onTenant needs the role on the whole tenant.
	onTenant roleScope = iota + 1
	// onEnvironment needs the role on the tenant, or on the record's environment.
	onEnvironment
	// anywhere needs the role on any scope.
	anywhere
	// signedIn needs no role.
	signedIn
)

// rule says who is allowed.
type rule struct {
	scope roleScope
	roles []access.Role
	// filters is set for a list that any member may request, but that shows our records only to callers who have one of
	// the roles.
	filters bool
}

func (r roleScope) as(roles ...access.Role) rule { return rule{scope: r, roles: roles} }

func (r rule) filtered() rule {
	r.filters = true
	return r
}

var (
	member       = anywhere.as(access.Viewer)
	auditor      = onTenant.as(access.Viewer)
	admin        = onTenant.as(access.Admin)
	moduleOwner  = onTenant.as(access.ModuleOwner)
	policyAdmin  = onTenant.as(access.PolicyAdmin)
	viewer       = onEnvironment.as(access.Viewer)
	deployer     = onEnvironment.as(access.Deployer)
	approver     = onEnvironment.as(access.Approver)
	adminOfScope = onEnvironment.as(access.Admin)
)

// expectation is a valid request for a route, and who may make it.
type expectation struct {
	rule
	// values fill the path's parameters, and are separated by spaces.
	values, body string
}

const (
	definition = `"environment": "ours", "runner": "local", "owner": "a", "project": "b"`
	resource   = `{"name": "new", "module": "ours", "version": "1.0.0"}`
	reason     = `{"reason": "Because."}`
	described  = `{"description": "New."}`
	files      = `"files": {"main.rego": "$REGO# New."}`
)

// expectations has a line for every route that people call, by its operation id.
var expectations = map[string]expectation{
	"get-me":      {signedIn.as(), "", ""},
	"list-users":  {admin, "", ""},
	"update-user": {admin, "viewer", `{"disabled": true}`},
	"list-grants": {adminOfScope.filtered(), "", ""},
	"create-grant": {
		adminOfScope,
		"",
		`{"principal": "user:new", "role": "viewer", "scope": {"kind": "environment", "name": "ours"}}`,
	},
	"delete-grant":            {adminOfScope, "$GRANT", ""},
	"list-git-accounts":       {member, "", ""},
	"link-git-account":        {admin, "", `{"account": "git:git.example/2", "user": "user:new"}`},
	"unlink-git-account":      {admin, "$LINK", ""},
	"list-tokens":             {admin.filtered(), "", ""},
	"create-token":            {member, "", described},
	"delete-token":            {admin, "$TOKEN", ""},
	"list-service-identities": {member, "", ""},
	"create-service-identity": {admin, "", `{"name": "new"}`},
	"delete-service-identity": {admin, "ours", ""},

	"get-tenant":           {member, "", ""},
	"update-tenant":        {admin, "", `{"separate_module_approver": true}`},
	"freeze-tenant":        {admin, "", reason},
	"unfreeze-tenant":      {admin, "", ""},
	"list-environments":    {member, "", ""},
	"get-environment":      {member, "ours", ""},
	"create-environment":   {admin, "", `{"name": "new", "preset": "dev"}`},
	"update-environment":   {adminOfScope, "ours", `{"preset": "prod"}`},
	"delete-environment":   {admin, "ours-spare", ""},
	"freeze-environment":   {adminOfScope, "ours", reason},
	"unfreeze-environment": {adminOfScope, "ours-gated", ""},

	// Only admins may use the connection. Everyone may use the runner and the container.
	"list-connections":      {member, "", ""},
	"get-connection":        {auditor, "ours", ""},
	"create-connection":     {admin, "", `{"name": "new", "kind": "env", "secrets": {"A_TOKEN": "a-new-secret"}}`},
	"update-connection":     {admin, "ours", described},
	"rotate-connection":     {admin, "ours", `{"secrets": {"A_TOKEN": "a-new-secret"}}`},
	"test-connection":       {admin, "ours", ""},
	"delete-connection":     {admin, "ours", ""},
	"list-runners":          {member, "", ""},
	"get-runner":            {member, "ours", ""},
	"create-runner":         {admin, "", `{"name": "new", "kind": "local"}`},
	"update-runner":         {admin, "ours", `{"kind": "local"}`},
	"get-azure-identity":    {admin, "", ""},
	"test-runner":           {member, "ours", ""},
	"delete-runner":         {admin, "ours", ""},
	"list-state-containers": {member, "", ""},
	"get-state-container":   {member, "ours", ""},
	"create-state-container": {admin, "", `{"name": "new", "subscription_id": "$AZURE_ID", "resource_group": "new",
		"storage_account": "new", "container": "new"}`},
	"update-state-container": {admin, "ours", described},
	"test-state-container":   {member, "ours", `{"connection": "ours-azure"}`},
	"delete-state-container": {admin, "ours", ""},

	"list-variable-sets":  {auditor.filtered(), "", ""},
	"get-variable-set":    {auditor, "ours", ""},
	"create-variable-set": {admin, "", `{"name": "new", "secret_variables": {"token": "a-new-secret"}}`},
	"update-variable-set": {admin, "ours", described},
	"delete-variable-set": {admin, "ours", ""},

	"list-steps":  {member, "", ""},
	"get-step":    {member, "ours", ""},
	"create-step": {admin, "", `{"name": "new", "when": "after_plan", "script": "true"}`},
	"update-step": {admin, "ours", `{"when": "after_plan", "script": "false"}`},
	"delete-step": {admin, "ours", ""},

	"list-channels": {admin, "", ""},
	"get-channel":   {admin, "ours", ""},
	"create-channel": {admin, "", `{"name": "new", "kind": "slack", "events": ["failed"],
		"url": "https://hooks.example/new"}`},
	"update-channel":          {admin, "ours", `{"events": ["failed"]}`},
	"test-channel":            {admin, "ours", ""},
	"delete-channel":          {admin, "ours", ""},
	"list-webhooks":           {admin, "", ""},
	"get-webhook":             {admin, "ours", ""},
	"create-webhook":          {admin, "", `{"name": "new", "kind": "github", "repository": "https://git.example/new"}`},
	"update-webhook":          {admin, "ours", `{"repository": "https://git.example/new"}`},
	"rotate-webhook":          {admin, "ours", ""},
	"list-webhook-deliveries": {admin, "ours", ""},
	"delete-webhook":          {admin, "ours", ""},

	"list-modules":             {member, "", ""},
	"get-module":               {member, "ours", ""},
	"create-module":            {moduleOwner, "", `{"name": "new", "repository": {"url": "$REPOSITORY"}, "path": "new"}`},
	"update-module":            {moduleOwner, "ours", described},
	"delete-module":            {moduleOwner, "ours-spare", ""},
	"list-module-tags":         {moduleOwner, "ours", ""},
	"list-module-users":        {viewer.filtered(), "ours", ""},
	"list-module-versions":     {member, "ours", ""},
	"get-module-version":       {member, "ours 1.0.0", ""},
	"diff-module-version":      {moduleOwner, "ours 1.2.0", ""},
	"get-module-version-users": {moduleOwner, "ours 1.0.0", ""},
	"create-module-version":    {moduleOwner, "ours", `{"version": "1.3.0", "ref": "$COMMIT"}`},
	"approve-module-version":   {moduleOwner, "ours 1.2.0", reason},
	"deprecate-module-version": {moduleOwner, "ours 1.0.0", reason},
	"revoke-module-version":    {moduleOwner, "ours 1.0.0", reason},

	"resolve-module-version":    {moduleOwner, "ours 1.0.0", ""},
	"approve-module-resolution": {moduleOwner, "ours 1.1.0 1", reason},

	"list-guardrails":          {member, "", ""},
	"get-guardrail":            {member, "ours", ""},
	"create-guardrail":         {policyAdmin, "", `{"name": "new", ` + files + `}`},
	"update-guardrail":         {policyAdmin, "ours", `{"level": "advise"}`},
	"backtest-guardrail":       {policyAdmin, "ours", `{"level": "advise"}`},
	"delete-guardrail":         {policyAdmin, "ours", ""},
	"list-guardrail-versions":  {member, "ours", ""},
	"get-guardrail-version":    {member, "ours 1", ""},
	"create-guardrail-version": {policyAdmin, "ours", `{` + files + `}`},
	"list-waivers":             {viewer.filtered(), "", ""},
	"get-waiver":               {viewer, "$WAIVER", ""},
	"request-waiver": {onEnvironment.as(access.Deployer, access.PolicyAdmin), "",
		`{"guardrail": "ours", "deployment": "ours", "address": "a.b", "reason": "Because.", "expires_at": "$EXPIRY"}`},
	"grant-waiver":       {policyAdmin, "$WAIVER", ""},
	"delete-waiver":      {policyAdmin, "$WAIVER", ""},
	"submit-plan":        {member, "", "$PLAN"},
	"get-submitted-plan": {auditor, "$REPORT", ""},

	"list-deployments":  {viewer.filtered(), "", ""},
	"get-deployment":    {viewer, "ours", ""},
	"create-deployment": {deployer, "", `{"name": "new", ` + definition + `}`},
	"update-deployment": {deployer, "ours", `{` + definition + `}`},
	"delete-deployment": {deployer, "ours-spare", ""},
	"clone-deployment":  {deployer, "ours", `{"name": "new"}`},
	"export-deployment": {viewer, "ours", ""},
	"import-deployment": {deployer, "", `{"format": "plangate-deployment/1", "name": "new", ` + definition + `}`},
	"sync-deployment":   {deployer, "", `{"deployment": {"name": "new", ` + definition + `}}`},
	"set-adoption":      {deployer, "ours", `{"imports": [{"to": "module.note.terraform_data.note", "id": "1"}]}`},
	"list-revisions":    {viewer, "ours", ""},
	"get-revision":      {viewer, "ours 1", ""},
	"restore-revision":  {deployer, "ours 1", ""},
	"get-outputs":       {viewer, "ours", ""},
	"list-resources":    {viewer, "ours", ""},
	"get-resource":      {viewer, "ours note", ""},
	"create-resource":   {deployer, "ours", resource},
	"update-resource":   {deployer, "ours note", resource},
	"delete-resource":   {deployer, "ours note", ""},

	"get-dependencies": {viewer, "ours", ""},
	"list-promotions":  {viewer.filtered(), "", ""},
	"list-objects":     {viewer, "ours-glass", ""},
	"find-objects":     {viewer.filtered(), "", ""},
	"set-expiry":       {deployer, "ours", `{"expires_at": "$EXPIRY"}`},
	"remove-expiry":    {deployer, "ours", ""},

	"list-operations":   {viewer, "ours", ""},
	"get-operation":     {viewer, "ours 3", ""},
	"create-operation":  {deployer, "ours", `{"kind": "plan"}`},
	"cancel-operation":  {deployer, "ours-gated 1", ""},
	"get-plan":          {viewer, "ours 3", ""},
	"list-approvals":    {viewer, "ours 3", ""},
	"create-approval":   {approver, "ours 3", `{"decision": "approve"}`},
	"withdraw-approval": {viewer, "ours 3", ""},
	"release-plan":      {approver, "ours-gated 1", ""},
	"create-lift": {
		onEnvironment.as(access.Admin), "ours-gated 1", `{"what": "authorship", "user": "user:admin", "reason": "Few."}`,
	},
	"review-violation":   {approver, "ours-glass 2", `{"comment": "It may stay."}`},
	"review-break-glass": {approver, "ours-glass 2", `{"comment": "It was right."}`},

	"list-upgrades": {viewer.filtered(), "", ""},
	"get-upgrade":   {viewer, "ours", ""},
	"create-upgrade": {
		deployer,
		"",
		`{"name": "new", "modules": {"ours": "1.1.0"}, "deployments": ["ours-spare"]}`,
	},
	"list-upgrade-members":  {viewer, "ours", ""},
	"get-upgrade-group":     {viewer, "ours $GROUP", ""},
	"vote-on-upgrade-group": {approver, "ours $GROUP", `{"fingerprint": "$FINGERPRINT"}`},
	"roll-out-upgrade":      {deployer, "ours", `{"groups": ["$GROUP"]}`},
	"resume-upgrade":        {deployer, "ours-halted", ""},
	"cancel-upgrade":        {deployer, "ours", ""},
	"list-upgrade-evidence": {auditor, "ours", ""},

	"list-evidence":            {auditor, "", ""},
	"export-evidence":          {auditor, "", ""},
	"list-evidence-keys":       {member, "", ""},
	"rotate-evidence-key":      {admin, "", ""},
	"list-deployment-evidence": {viewer, "ours", ""},
	"list-operation-evidence":  {viewer, "ours 2", ""},
	"get-bundle":               {viewer, "ours 2", ""},
	"list-evidence-by-id":      {auditor, "$DEPLOYMENT_ID", ""},
	"get-bundle-by-id":         {auditor, "$DEPLOYMENT_ID 2", ""},
}

// forMachines lists the routes that take no person's token. The tests of runners and of webhooks cover them.
var forMachines = []string{
	"callback-archive", "callback-claim", "callback-heartbeat", "callback-modules", "callback-packages", "callback-plan",
	"callback-result", "deliver-webhook",
}
