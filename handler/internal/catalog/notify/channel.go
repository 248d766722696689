// Package notify sends messages about deployments to a webhook, Teams or Slack.
//
// A message is stored in an outbox before it is sent, and is retried from there. It therefore arrives at least once,
// unless its channel fails for a whole day. A channel's URL is a credential, so it never appears in a record, an error
// or a log.
package notify

import (
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
	"github.com/plangate/plangate/handler/internal/base/secret"
	"github.com/plangate/plangate/handler/internal/catalog"
)

// Noun names channels in keys, evidence and messages.
const Noun = "channel"

// Kind is what receives a channel's messages, and so decides their format.
type Kind string

// The kinds of channel.
const (
	Webhook Kind = "webhook"
	Teams   Kind = "teams"
	Slack   Kind = "slack"
)

// Channel is a destination for messages.
type Channel struct {
	catalog.Meta
	Kind Kind   `json:"kind" enum:"webhook,teams,slack"`
	Host string `json:"host" doc:"The host name in the channel's URL. The rest of the URL is secret and is never shown."`
	Filter
	LatestDelivery *Delivery `json:"latest_delivery,omitempty" doc:"Absent until something has been sent."`
}

// Filter says which messages a channel wants.
type Filter struct {
	Events       []Event  `json:"events" nullable:"false" enum:"approval_needed,blocked,failed,drifted,break_glass,violation,expiry"`
	Environments []string `json:"environments,omitempty" maxItems:"200" doc:"Send messages only about deployments in these environments; all environments if absent."`
}

// Endpoint is the write-only part of a channel.
type Endpoint struct {
	URL           secret.Value `json:"url,omitzero" writeOnly:"true" doc:"The address to send messages to. It is required for a new channel. An update that leaves it out keeps the stored one."`
	SigningSecret secret.Value `json:"signing_secret,omitzero" writeOnly:"true" doc:"For a webhook only: whsec_ followed by 24 to 64 bytes in base64. An update that leaves it out keeps the stored one."`
}

// Settings is a request to change a channel.
type Settings struct {
	Endpoint
	Filter
}

// New is a request for a channel.
type New struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind" enum:"webhook,teams,slack"`
	Settings
}

// State is the status of a delivery.
type State string

// The states of a delivery.
const (
	Pending   State = "pending"
	Delivered State = "delivered"
	Failed    State = "failed"
)

// Delivery records the attempts to send one message to one channel.
type Delivery struct {
	Event         Event     `json:"event" doc:"The message's event, or test."`
	State         State     `json:"state" enum:"pending,delivered,failed" doc:"A pending delivery is tried again; a failed one is not."`
	Attempts      int       `json:"attempts"`
	AttemptedAt   time.Time `json:"attempted_at,omitzero"`
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero"`
	Problem       string    `json:"problem,omitempty" doc:"What went wrong with the last attempt, and how to fix it."`
}

// record is the stored form of a channel.
type record struct {
	Channel
	// ID identifies the channel, so that a deleted channel's messages do not go to a new channel with the same name.
	ID string `json:"id"`
	endpointRefs
}

// endpointRefs holds the vault references of an [Endpoint].
type endpointRefs struct {
	URL           secret.Ref `json:"url_ref"`
	SigningSecret secret.Ref `json:"signing_secret_ref,omitempty"`
}

func (f Filter) wants(m Message) bool {
	// A channel that wants to know when a guardrail blocks a plan also gets violations, which are the findings that
	// appear only after the apply.
	listed := slices.Contains(f.Events, m.Event) || m.Event == Violation && slices.Contains(f.Events, Blocked)
	return listed && (len(f.Environments) == 0 || slices.Contains(f.Environments, m.Environment))
}

func (f Filter) check(faults *problem.Fields) {
	const choices = "approval_needed, blocked, failed, drifted, break_glass and violation"
	if len(f.Events) == 0 {
		faults.Add("events", "name at least one of "+choices)
	}
	for i, event := range f.Events {
		if !event.valid() {
			faults.Add(fmt.Sprintf("events[%d]", i), "choose among "+choices)
		}
	}
	for i, name := range f.Environments {
		catalog.CheckName(fmt.Sprintf("environments[%d]", i), name, faults)
	}
}
