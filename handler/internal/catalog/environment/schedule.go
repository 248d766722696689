package environment

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The Functions host's image has no zone files.

	"github.com/plangate/plangate/handler/internal/base/problem"
)

const (
	minutesPerDay  = 24 * 60
	minutesPerWeek = 7 * minutesPerDay
)

var dayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// Schedule says when applies may start. It follows the wall clock of its zone: when clocks go forward a window loses
// the hour that is skipped, and when they go back it has the repeated hour twice.
type Schedule struct {
	TimeZone string   `json:"time_zone,omitempty" example:"Europe/Oslo" doc:"The IANA time zone in which the windows are given."`
	Windows  []Window `json:"windows,omitempty" maxItems:"50" doc:"When an apply may start; at any time if absent."`
}

// Window is a maintenance window: a period that repeats every week.
type Window struct {
	Days  []string `json:"days" enum:"mon,tue,wed,thu,fri,sat,sun" doc:"The days on which the window opens."`
	Start string   `json:"start" example:"22:00"`
	End   string   `json:"end" example:"02:00" doc:"When the window closes. A time that is not later than start means the next day."`
}

// Opens returns now if a window is open, and otherwise the moment when the next one opens, in the schedule's zone.
func (s Schedule) Opens(now time.Time) (time.Time, error) {
	if len(s.Windows) == 0 {
		return now, nil
	}
	zone, err := time.LoadLocation(s.TimeZone)
	if err != nil {
		return time.Time{}, fmt.Errorf("loading the time zone of the windows: %w", err)
	}
	open := s.openMinutes()
	// Search three weeks, because a change to summer time can skip a whole window.
	end := now.AddDate(0, 0, 21)
	for at := now.In(zone); at.Before(end); at = at.Truncate(time.Minute).Add(time.Minute) {
		hour, minute, _ := at.Clock()
		if open[int(at.Weekday())*minutesPerDay+hour*60+minute] {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("none of the %d windows ever opens", len(s.Windows))
}

// openMinutes returns, for each minute of a week that starts on Sunday, whether a window is open.
func (s Schedule) openMinutes() *[minutesPerWeek]bool {
	var open [minutesPerWeek]bool
	for _, window := range s.Windows {
		start, okStart := minuteOfDay(window.Start)
		end, okEnd := minuteOfDay(window.End)
		if end <= start {
			end += minutesPerDay
		}
		for _, name := range window.Days {
			day := slices.Index(dayNames, name)
			for minute := start; okStart && okEnd && day >= 0 && minute < end; minute++ {
				open[(day*minutesPerDay+minute)%minutesPerWeek] = true
			}
		}
	}
	return &open
}

// within reports whether the schedule is open only when the other is.
func (s Schedule) within(other Schedule) bool {
	if len(other.Windows) == 0 {
		return true
	}
	if len(s.Windows) == 0 || s.TimeZone != other.TimeZone {
		return false
	}
	theirs := other.openMinutes()
	for minute, open := range s.openMinutes() {
		if open && !theirs[minute] {
			return false
		}
	}
	return true
}

func (s Schedule) check(faults *problem.Fields) {
	_, err := time.LoadLocation(s.TimeZone)
	if err != nil || s.TimeZone == "Local" || s.TimeZone == "" && len(s.Windows) > 0 {
		faults.Add("time_zone", "name an IANA time zone, such as Europe/Oslo or UTC")
	}
	for i, window := range s.Windows {
		field := fmt.Sprintf("windows[%d]", i)
		if len(window.Days) == 0 ||
			slices.ContainsFunc(window.Days, func(d string) bool { return !slices.Contains(dayNames, d) }) {
			faults.Add(field+".days", "list one or more of %s", strings.Join(dayNames, ", "))
		}
		if start, ok := minuteOfDay(window.Start); !ok || start == minutesPerDay {
			faults.Add(field+".start", "give a time of day from 00:00 to 23:59")
		}
		if _, ok := minuteOfDay(window.End); !ok {
			faults.Add(field+".end", "give a time of day from 00:00 to 24:00")
		}
	}
}

func minuteOfDay(text string) (int, bool) {
	if text == "24:00" {
		return minutesPerDay, true
	}
	t, err := time.Parse("15:04", text)
	return t.Hour()*60 + t.Minute(), err == nil
}
