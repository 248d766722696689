package notify

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

const (
	// firstDelay is longer than any attempt, so it also keeps two instances from sending the same letter at once.
	firstDelay = time.Minute
	maxDelay   = time.Hour
	// patience is how long a message is retried.
	patience = 24 * time.Hour
	// memory is how long a message's ID is remembered.
	memory = 7 * 24 * time.Hour
)

// letter is one message to one channel, in the outbox.
type letter struct {
	Message     Message   `json:"message"`
	AnnouncedAt time.Time `json:"announced_at"`
	Channel     string    `json:"channel"`
	ChannelID   string    `json:"channel_id"`
	Delivery    Delivery  `json:"delivery"`
}

func newLetter(m Message, to record, now time.Time) letter {
	return letter{
		Message: m, AnnouncedAt: now, Channel: to.Name, ChannelID: to.ID,
		Delivery: Delivery{Event: m.Event, State: Pending, NextAttemptAt: now},
	}
}

// id is the same in every attempt, and has no dot, as a signed webhook needs.
func (l letter) id() string {
	sum := sha256.Sum256([]byte(l.ChannelID + " " + l.Message.ID))
	return "msg_" + hex.EncodeToString(sum[:16])
}

// dueAt returns when the letter is next sent or, once it is settled, forgotten.
func (l letter) dueAt() time.Time {
	if l.Delivery.State == Pending {
		return l.Delivery.NextAttemptAt
	}
	return l.AnnouncedAt.Add(memory)
}

// begin counts an attempt and books the next one, which stands if the instance dies before it settles this one.
func (l letter) begin(now time.Time) letter {
	delay := min(firstDelay<<min(l.Delivery.Attempts, 10), maxDelay)
	l.Delivery.Attempts++
	l.Delivery.AttemptedAt, l.Delivery.NextAttemptAt = now, now.Add(delay)
	return l
}

func (l letter) settle(r result, now time.Time) letter {
	d := &l.Delivery
	d.Problem = r.problem
	if asked := now.Add(r.retryAfter); asked.After(d.NextAttemptAt) {
		d.NextAttemptAt = asked
	}
	switch {
	case r.problem == "":
		d.State, d.NextAttemptAt = Delivered, time.Time{}
	case r.final || d.NextAttemptAt.After(l.AnnouncedAt.Add(patience)):
		d.State, d.NextAttemptAt = Failed, time.Time{}
	}
	return l
}
