# Builds plans for the guardrails' tests.
package lib.fixtures

resource(type, actions, change) := {
	"address": concat(".", [type, "this"]),
	"mode": "managed",
	"type": type,
	"change": object.union({"actions": actions, "before": null, "after": null, "after_unknown": {}}, change),
}

created(type, after) := resource(type, ["create"], {"after": after})

pending(type, after, unknown) := resource(type, ["create"], {"after": after, "after_unknown": unknown})

untouched(type, after) := resource(type, ["no-op"], {"before": after, "after": after})

plan(r) := configured(r, {})

configured(r, parameters) := {"resource_changes": [r], "plangate": {"parameters": parameters}}

marked(type, after, marks) := resource(type, ["create"], {"after": after, "after_sensitive": marks})

azapi(type, after) := created("azapi_resource", object.union({"type": concat("@", [type, "2024-05-01"])}, after))

# A plan of one resource, with its block's expressions.
coded(r, expressions) := object.union(plan(r), {"configuration": {"root_module": {"resources": [{
	"address": r.address,
	"expressions": expressions,
}]}}})

# The same in an operation, whose runner has read these dynamic blocks from the code.
operated(r, expressions, dynamic) := object.union(coded(r, expressions), {"plangate": {"dynamic_blocks": blocks}}) if {
	blocks := {r.address: dynamic | count(dynamic) > 0}
}

secret := concat("", [data.lib.plan.redacted, "]"])

levels(results) := sort([object.get(result, "level", "block") | some result in results])

messages(results) := {result.msg | some result in results}
