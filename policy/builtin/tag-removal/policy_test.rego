package tag_removal

import data.lib.fixtures

levels(document) := fixtures.levels(results) if results := deny with input as document

messages(document) := fixtures.messages(results) if results := deny with input as document

updated(before, after) := fixtures.resource("azurerm_key_vault", ["update"], {
	"before": {"tags": before},
	"after": {"tags": after},
})

test_removing_the_last_tag_counts if messages(fixtures.plan(updated({"a": "1"}, null))) == {`Removes the tag "a".`}

test_a_tag_from_drift_was_set_by_hand if {
	drift := {"resource_drift": [updated({"a": "1"}, {"a": "1", "b": "2"})]}
	messages(object.union(fixtures.plan(updated({"a": "1", "b": "2"}, {})), drift)) == {
		`Removes the tag "a".`,
		`Removes the tag "b", which was set by hand, outside Terraform.`,
	}
}

test_a_new_value_or_case_is_no_removal if levels(fixtures.plan(updated({"Owner": "a"}, {"owner": "b"}))) == []

test_a_tag_that_moves_to_aws_default_tags_stays if {
	change := {"before": {"tags": {"a": "1"}, "tags_all": {"a": "1"}}, "after": {"tags": {}, "tags_all": {"a": "1"}}}
	levels(fixtures.plan(fixtures.resource("aws_vpc", ["update"], change))) == []
}

test_a_replacement_can_remove_google_labels if {
	change := {"before": {"labels": {"a": "1"}}, "after": {"labels": null}}
	count(levels(fixtures.plan(fixtures.resource("google_compute_disk", ["delete", "create"], change)))) == 1
}

test_unknown_tags_need_review if {
	change := {"before": {"tags": {"a": "1"}}, "after": {}, "after_unknown": {"tags": true}}
	levels(fixtures.plan(fixtures.resource("azurerm_key_vault", ["update"], change))) == ["review"]
}

test_a_tag_with_an_unknown_value_stays if {
	change := {"before": {"tags": {"a": "1"}}, "after": {"tags": {}}, "after_unknown": {"tags": {"a": true}}}
	levels(fixtures.plan(fixtures.resource("azurerm_key_vault", ["update"], change))) == []
}

test_a_deletion_removes_no_tag if {
	levels(fixtures.plan(fixtures.resource("azurerm_key_vault", ["delete"], {"before": {"tags": {"a": "1"}}}))) == []
}

test_tags_can_be_ignored if {
	levels(fixtures.configured(updated({"hidden-link:/a.b": "1"}, {}), {"ignored_tags": ["hidden-*"]})) == []
}

test_a_tag_block_can_be_removed if {
	[a, b] := [{"key": "a", "value": "1"}, {"key": "b", "value": "2"}]
	change := {"before": {"tag": [a, b]}, "after": {"tag": [b]}}
	messages(fixtures.plan(fixtures.resource("aws_autoscaling_group", ["update"], change))) == {`Removes the tag "a".`}
}

test_a_name_in_a_sensitive_map_is_not_quoted if {
	r := object.union(updated({"a": "1"}, {}), {"change": {"before_sensitive": {"tags": true}}})
	messages(fixtures.plan(r)) == {"Removes a tag whose name is sensitive."}
}
