package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/handler/internal/catalog/access"
	"github.com/plangate/plangate/handler/internal/catalog/module"
	"github.com/plangate/plangate/handler/internal/server/web/form"
	"github.com/plangate/plangate/handler/internal/server/web/ui"
	"github.com/plangate/plangate/handler/internal/terraform/inputs"
	"github.com/plangate/plangate/handler/internal/terraform/tfconfig"
)

func withVersion(h func(*pageRequest, module.Version) error) handler {
	return func(req *pageRequest) error {
		version, err := req.Modules.GetVersion(req.ctx, req.caller, req.name(), req.r.PathValue("version"))
		if err != nil {
			return err
		}
		return h(req, version)
	}
}

func versionPath(version module.Version) string {
	return path("modules", version.Module, "versions", version.Version)
}

func versionCrumbs(name, version string) []ui.Link {
	return append(moduleCrumbs(name), ui.Link{Label: version, URL: path("modules", name, "versions", version)})
}

func showVersion(req *pageRequest, version module.Version) error {
	at := versionPath(version)
	status := version.Status
	latest := cmp.Or(version.Proposal, &version.Resolution)
	progress := fmt.Sprint(status, " ", latest.Number, " ", latest.Status, " ", latest.Run.ID)
	if req.respondIfUnchanged(strings.TrimSpace(progress)) {
		return nil
	}
	resolving := latest.Status == module.Resolving
	return req.show(ui.Page{
		Title:  version.Module + " " + version.Version,
		Crumbs: moduleCrumbs(version.Module),
		Badges: []any{ui.Status(status)},
		Actions: []any{req.ifRole(access.ModuleOwner, []any{
			ui.If(status == module.Pending && len(version.Blockers) == 0,
				ui.Button(ui.Primary, "Approve",
					withQuery(at+"/approve", "resolution", strconv.Itoa(version.Resolution.Number)))),
			ui.If(status != module.Revoked && !resolving, ui.Button(ui.Normal, "Resolve again", at+"/resolve")),
			ui.If(status == module.Approved, ui.Button(ui.Normal, "Deprecate", at+"/deprecate")),
			ui.If(status != module.Revoked, ui.Button(ui.Normal, "Revoke", at+"/revoke")),
		}, access.Module(version.Module))},
		Body: []any{
			ui.If(resolving, ui.Live(withQuery(at, "seen", progress))),
			ui.If(status != module.Revoked, req.resolutionNotice(version, *latest)),
			blockerNotices(otherBlockers(version)),
			ui.Columns([]any{
				req.proposalCard(version), reviewCards(version.Review), versionResolutionCard(version), interfaceCards(version),
			}, []any{releaseCard(version)}),
		},
	})
}

func blockerNotices(blockers []module.Blocker) []any {
	return ui.Each(blockers, func(b module.Blocker) any { return ui.Notice(ui.Bad, ui.Capital(b.Message), b.Fix) })
}

func warningNotices(warnings []string) []any {
	return ui.Each(warnings, func(warning string) any { return ui.Notice(ui.Warn, ui.Capital(warning), nil) })
}

// reviewCards show what an approver should know about a version.
func reviewCards(r module.Review) []any {
	changes := ui.Each(r.Changes, func(c module.Change) []any {
		return []any{
			ui.Titled(ui.Code(c.Name), ui.Words(c.Kind)),
			ui.Row(ui.Status(c.Action), ui.If(c.Breaking, ui.Status("breaking"))),
			c.Detail,
		}
	})
	code := ui.Each(r.RunsCode, func(c module.Code) []any { return []any{c.Name, ui.Words(c.Kind), ui.Code(c.At)} })
	reads := ui.Each(r.ReadsOutside, func(read string) []any { return []any{ui.Code(read)} })
	return []any{
		ui.If(r.Breaking && !r.SignalsBreak,
			ui.Notice(ui.Warn, "It can break users of "+r.Since+", and its number does not say so", nil)),
		warningNotices(r.Warnings),
		ui.If(len(code) > 0, ui.Card("Code that it runs", nil, ui.Table([]string{"What", "Kind", "Where"}, code, ""))),
		ui.If(len(reads) > 0, ui.Card("What it reads outside its directory", nil,
			ui.Text("A run gets the whole commit."), ui.Table([]string{"Path, or where one is computed"}, reads, ""))),
		ui.If(r.Since != "", ui.Card("Changes since "+r.Since, nil,
			ui.Table([]string{"What", "Change", "Detail"}, changes, "Nothing has changed."))),
	}
}

func interfaceCards(version module.Version) []any {
	variables := ui.Each(version.Variables, func(in inputs.Variable) []any {
		return []any{
			ui.Titled(ui.Code(in.Name), in.Description),
			ui.Code(in.Type),
			ui.Row(ui.If(in.Required, ui.Badge(ui.Plain, "Required")), ui.If(in.Sensitive, secretMark()),
				ui.Code(string(in.Default))),
		}
	})
	outputs := ui.Each(version.Outputs, func(o tfconfig.Output) []any {
		return []any{ui.Row(ui.Code(o.Name), ui.If(o.Sensitive, secretMark())), o.Description}
	})
	return []any{
		ui.If(version.Readme != "", ui.Card("README", nil, ui.Markdown(version.Readme))),
		ui.Card("Inputs", nil, ui.Table([]string{"Input", "Type", "Default"}, variables, "It takes no inputs.")),
		ui.Card("Outputs", nil, ui.Table([]string{"Output", "Description"}, outputs, "It has no outputs.")),
	}
}

func describeDecision(d *module.Decision) any {
	if d == nil {
		return nil
	}
	return ui.Titled([]any{d.By.Name, ", ", d.At}, d.Reason)
}

func releaseCard(version module.Version) ui.View {
	facts := []any{
		"Source", version.Home, "Address", ui.If(version.Address != "", ui.Code(version.Address)),
		"Commit", externalLink(shortDigest(version.Commit), version.Link), "Archive", shortDigest(version.Digest),
		"Added", describeDecision(&version.Submission), "Approved", describeDecision(version.Approval),
		"Deprecated", describeDecision(version.Deprecation), "Revoked", describeDecision(version.Revocation),
		"Builds", version.ResourceTypes,
	}
	for _, engine := range slices.Sorted(maps.Keys(version.Engines)) {
		needs := version.Engines[engine]
		providers := ui.Each(needs.Providers, func(p module.Provider) string { return p.Source })
		facts = append(facts, engine,
			ui.Titled(cmp.Or(needs.Unsupported, "Supported"), slices.Concat(needs.Versions, providers)))
	}
	return ui.Card("Version "+version.Version, nil, ui.Facts(facts...))
}

type versionDecision struct {
	Reason string `json:"reason,omitempty" maxLength:"1000"`
}

// approveVersion approves a version with the resolution that its page showed. The service refuses the approval if the
// version has been resolved again since then.
func approveVersion(req *pageRequest) error {
	var verdict module.Verdict
	if number, err := strconv.Atoi(req.r.URL.Query().Get("resolution")); err == nil {
		verdict.Resolution = &number
	}
	return decideVersion("Approve", "Deployments can then use it.",
		func(ctx context.Context, caller access.Caller, name, version, reason string) (module.Version, error) {
			verdict.Reason = reason
			return req.Modules.Approve(ctx, caller, name, version, verdict)
		})(req)
}

func decideVersion(
	verb, consequence string,
	decide func(ctx context.Context, caller access.Caller, name, version, reason string) (module.Version, error),
) handler {
	return func(req *pageRequest) error {
		version := req.r.PathValue("version")
		at := path("modules", req.name(), "versions", version)
		return serveDialog(req, dialog[versionDecision]{
			Title: verb + " " + req.name() + " " + version, Submit: verb, Intro: consequence, Danger: verb == "Revoke",
			Crumbs: versionCrumbs(req.name(), version),
			Shape:  func(s *form.Schema) { s.At("reason").Required = verb != "Approve" },
			Do: func(r versionDecision) error {
				return req.redirectOnSuccess(at, errorOf(decide(req.ctx, req.caller, req.name(), version, r.Reason)))
			},
		})
	}
}
