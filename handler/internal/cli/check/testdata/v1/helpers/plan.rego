package lib

created := [r | some r in input.resource_changes; "create" in r.change.actions]

tags(r) := object.get(r.change.after, "tags", null)
