package main

deny contains {"msg": message, "address": change.address} if {
	some change in input.resource_changes
	change.type == "local_file"
	mode := change.change.after.file_permission
	regex.match(`[2367]$`, mode)
	message := sprintf("mode %s lets anyone write the file; use 0644", [mode])
}
