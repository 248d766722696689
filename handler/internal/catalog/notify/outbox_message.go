package notify

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

const (
	// firstDelay is the wait before the first retry. It is longer than any attempt can take, so it also keeps two
	// instances from sending the same message at once.
	firstDelay = time.Minute
	maxDelay   = time.Hour
	// retryPeriod is how long a message is retried.
	retryPeriod = 24 * time.Hour
	// deduplicationPeriod is how long a message's ID is remembered, so that announcing it again sends nothing.
	deduplicationPeriod = 7 * 24 * time.Hour
)

// outboxMessage is the stored form of one message for one channel.
type outboxMessage struct {
	Message     Message   `json:"message"`
	AnnouncedAt time.Time `json:"announced_at"`
	Channel     string    `json:"channel"`
	ChannelID   string    `json:"channel_id"`
	Delivery    Delivery  `json:"delivery"`
}

func newOutboxMessage(message Message, channel record, now time.Time) outboxMessage {
	return outboxMessage{
		Message: message, AnnouncedAt: now, Channel: channel.Name, ChannelID: channel.ID,
		Delivery: Delivery{Event: message.Event, State: Pending, NextAttemptAt: now},
	}
}

// id identifies the message to its receiver. It is the same in every attempt, and has no dot, as webhook signatures
// require.
func (m outboxMessage) id() string {
	sum := sha256.Sum256([]byte(m.ChannelID + " " + m.Message.ID))
	return "msg_" + hex.EncodeToString(sum[:16])
}

// dueAt returns the time of the next attempt. Once the message has been delivered or has failed, it returns the time at
// which the message is deleted.
func (m outboxMessage) dueAt() time.Time {
	if m.Delivery.State == Pending {
		return m.Delivery.NextAttemptAt
	}
	return m.AnnouncedAt.Add(deduplicationPeriod)
}

// beginAttempt counts an attempt and schedules the next one in advance. The message is then retried even if the
// instance crashes before it can record the outcome.
func (m outboxMessage) beginAttempt(now time.Time) outboxMessage {
	delay := min(firstDelay<<min(m.Delivery.Attempts, 10), maxDelay)
	m.Delivery.Attempts++
	m.Delivery.AttemptedAt, m.Delivery.NextAttemptAt = now, now.Add(delay)
	return m
}

// finishAttempt records the result of an attempt, and decides whether there will be another.
func (m outboxMessage) finishAttempt(result attemptResult, now time.Time) outboxMessage {
	delivery := &m.Delivery
	delivery.Problem = result.problem
	if asked := now.Add(result.retryAfter); asked.After(delivery.NextAttemptAt) {
		delivery.NextAttemptAt = asked
	}
	switch {
	case result.problem == "":
		delivery.State, delivery.NextAttemptAt = Delivered, time.Time{}
	case result.final || delivery.NextAttemptAt.After(m.AnnouncedAt.Add(retryPeriod)):
		delivery.State, delivery.NextAttemptAt = Failed, time.Time{}
	}
	return m
}
