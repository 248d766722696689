# These only look like checks.
package tally

deny_count := count(data.main.deny)

violation_summary := {"total": deny_count, "judged": true}
