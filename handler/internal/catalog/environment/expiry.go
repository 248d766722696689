package environment

import (
	"cmp"
	"time"

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	defaultNoticeHours = 3 * 24
	minNoticeHours     = 24
	maxLifeHours       = 10 * 366 * 24
)

// Expiry says how long an environment's deployments may live, and how they end.
type Expiry struct {
	DefaultLifeHours  int  `json:"default_life_hours,omitempty" minimum:"0" maximum:"87840" doc:"A new deployment without an end date gets one this many hours ahead."`
	LongestLifeHours  int  `json:"longest_life_hours,omitempty" minimum:"0" maximum:"87840" doc:"The most hours between a deployment's creation and its end date. Only an admin can go beyond it."`
	ExpiryNoticeHours int  `json:"expiry_notice_hours,omitempty" minimum:"0" maximum:"87840" doc:"How many hours before an end date the warning is sent; 72 if absent, and at least 24."`
	UnattendedExpiry  bool `json:"unattended_expiry,omitempty" doc:"Once the notice has run, nobody need acknowledge that an expiry destroys things. It still needs the approvals."`
}

// DefaultLife returns the life of a deployment that is given no end date, or 0 if it never ends.
func (e Expiry) DefaultLife() time.Duration {
	return time.Duration(cmp.Or(e.DefaultLifeHours, e.LongestLifeHours)) * time.Hour
}

// LongestLife returns 0 if there is no limit.
func (e Expiry) LongestLife() time.Duration { return time.Duration(e.LongestLifeHours) * time.Hour }

// Notice returns how long before an end date people are warned.
func (e Expiry) Notice() time.Duration {
	return time.Duration(cmp.Or(e.ExpiryNoticeHours, defaultNoticeHours)) * time.Hour
}

func (e Expiry) lessStrictThan(other Expiry) bool {
	livesLonger := other.LongestLifeHours != 0 && (e.LongestLifeHours == 0 || e.LongestLifeHours > other.LongestLifeHours)
	return livesLonger || e.UnattendedExpiry && (!other.UnattendedExpiry || e.Notice() < other.Notice())
}

func (e Expiry) check(faults *problem.Fields) {
	if e.DefaultLifeHours < 0 || e.DefaultLifeHours > cmp.Or(e.LongestLifeHours, maxLifeHours) {
		faults.Add("default_life_hours", "give a number from 1 to the longest life")
	}
	if e.LongestLifeHours < 0 || e.LongestLifeHours > maxLifeHours {
		faults.Add("longest_life_hours", "give a number from 1 to %d, which is ten years", maxLifeHours)
	}
	if e.ExpiryNoticeHours != 0 && (e.ExpiryNoticeHours < minNoticeHours || e.ExpiryNoticeHours > maxLifeHours) {
		faults.Add("expiry_notice_hours", "give at least %d, so that someone can read the warning in time", minNoticeHours)
	}
}
