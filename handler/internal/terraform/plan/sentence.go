package plan

import (
	"fmt"
	"strings"
)

const (
	unknownText = "(known after apply)"
	// maxNamed is how many attributes a sentence names. It only counts any others.
	maxNamed = 3
	// maxQuoted is the most bytes of a value or an address that a message quotes.
	maxQuoted = 200
)

// reasons translates each of the engine's reasons for an action, or for deferring one, into words that follow
// "because".
var reasons = map[string]string{
	"replace_because_tainted":           "it is tainted",
	"replace_by_request":                "that was asked for",
	"replace_by_triggers":               "something in its replace_triggered_by changes",
	"delete_because_no_resource_config": "it is no longer in the configuration",
	"delete_because_no_module":          "its module is no longer in the configuration",
	"delete_because_wrong_repetition":   "its use of count or for_each changed",
	"delete_because_count_index":        "its index is beyond the new count",
	"delete_because_each_key":           "its key is no longer in for_each",
	"delete_because_no_move_target":     "the address it moves to is not in the configuration",
	"delete_because_enabled_false":      "it is no longer enabled",
	"instance_count_unknown":            "its count or for_each is not known yet",
	"resource_config_unknown":           "its configuration is not known yet",
	"provider_config_unknown":           "its provider's configuration is not known yet",
	"absent_prereq":                     "something it needs does not exist yet",
	"deferred_prereq":                   "something it depends on is deferred",
}

var orderWords = map[Order]string{
	CreateThenDelete: "; the new one is created first",
	ForgetThenCreate: "; the old one is kept but no longer managed",
	CreateThenForget: "; the old one is kept but no longer managed",
}

func (c Change) sentence() string {
	text := c.mainClause()
	if c.ImportID != "" && c.Action != Import {
		text += "; it is first imported from " + truncate(c.ImportID)
	}
	if c.PreviousAddress != "" && c.Action != Move {
		text += "; it moves from " + c.PreviousAddress
	}
	return text
}

func (c Change) mainClause() string {
	subject := c.Address
	if c.Deposed != "" {
		subject = fmt.Sprintf("the deposed object %s of %s", c.Deposed, c.Address)
	}
	switch c.Action {
	case Create:
		return "creates " + subject
	case Update:
		return "updates " + subject + c.whatChanges("changes", "change")
	case Replace:
		return "replaces " + subject + c.reasonClause() + orderWords[c.Order]
	case Delete:
		return "deletes " + subject + c.reasonClause()
	case Forget:
		return "stops managing " + subject + ", without deleting it"
	case Import:
		return "imports " + subject + " from " + truncate(c.ImportID)
	default:
		return "moves " + c.PreviousAddress + " to " + subject
	}
}

func (c Change) reasonClause() string {
	if reason := reasons[c.Reason]; reason != "" {
		return ", because " + reason
	}
	if len(c.ReplacePaths) > 0 {
		return ", because " + enumerate(c.ReplacePaths, "changes", "change")
	}
	return ""
}

func (c Change) whatChanges(singular, plural string) string {
	if len(c.Attributes) == 0 {
		return ""
	}
	paths := make([]string, len(c.Attributes))
	for i, a := range c.Attributes {
		paths[i] = a.Path
	}
	return ": " + enumerate(paths, singular, plural)
}

func (c Change) driftSentence() string {
	if c.Action == Delete {
		return c.Address + " was deleted outside Terraform"
	}
	return c.Address + " was changed outside Terraform" + c.whatChanges("differs", "differ")
}

func (c Change) deferredSentence() string {
	return fmt.Sprintf("leaves it to a later plan to %s %s%s", c.Action, c.Address, c.reasonClause())
}

func (i Invocation) sentence() string {
	if i.Trigger == "" {
		return "runs " + i.Address
	}
	return fmt.Sprintf("runs %s, triggered by %s (%s)", i.Address, i.Trigger, i.Event)
}

// enumerate makes a phrase such as "`a` changes" or "`a`, `b`, `c` and 4 more change".
func enumerate(paths []string, singular, plural string) string {
	var names []string
	for _, path := range paths[:min(len(paths), maxNamed)] {
		names = append(names, "`"+truncate(path)+"`")
	}
	if len(paths) > maxNamed {
		names = append(names, fmt.Sprintf("%d more", len(paths)-maxNamed))
	}
	last := len(names) - 1
	if last == 0 {
		return names[0] + " " + singular
	}
	return strings.Join(names[:last], ", ") + " and " + names[last] + " " + plural
}

func truncate(text string) string {
	if len(text) <= maxQuoted {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuoted], "") + "…"
}
