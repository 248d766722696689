package main

test_an_empty_plan_has_no_group if count(violation_planned) == 0 with input as {}
