# Which ports a rule opens, each as text: a number, a range, or * for all.
package open_ingress

import data.lib.plan

# The protocol -1 opens every port, whatever the rule's range says.
ports(r, form, at) := {"*"} if {
	form.port_range
	some protocol in given(r, at, form.protocols)
	plan.one_of(protocol, {"-1", "all"})
} else := or_all({span(first, last) |
	some first in planned(r, at, [form.port_range[0]])
	some last in planned(r, at, [form.port_range[1]])
}) if {
	form.port_range
} else := or_all({port_text(port) | some port in array.concat(form.opens, [p | some p in planned(r, at, form.ports)])})

span(first, last) := sprintf("%v", [first]) if first == last

else := sprintf("%v-%v", [first, last])

# Palo Alto writes TCP:22, and AWS Network Firewall 20:25 and ANY.
port_text(port) := port if plan.hidden(port)

else := "*" if lower(sprintf("%v", [port])) in {"any", "application-default"}

else := replace(regex.replace(sprintf("%v", [port]), `(?i)^(tcp|udp):`, ""), ":", "-")

or_all(found) := found if count(found) > 0

else := {"*"}

has_ports(protocols) := plan.sure if count(protocols) == 0

else := max({legible(protocol) |
	some protocol in protocols
	not lower(sprintf("%v", [protocol])) in {"icmp", "icmpv6", "1", "58"}
})

allowed(_, port) if {
	[first, last] := bounds(port)
	count({p | some p in plan.parameters.allowed_ports; p >= first; p <= last}) == (last - first) + 1
}

# A stateless filter must admit the answers to outgoing connections, which come to the ephemeral ports.
allowed(form, port) if {
	form.stateless
	[first, last] := bounds(port)
	first >= 1024
	first <= 49152
	last >= 60999
}

bounds(port) := [min(ends), max(ends)] if {
	found := regex.find_all_string_submatch_n(`^\s*0*(\d{1,5})(?:\s*-\s*0*(\d{1,5}))?\s*$`, port, 1)[0]
	ends := [to_number(end) | some end in array.slice(found, 1, 3); end != ""]
}
