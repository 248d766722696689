package stateless

import (
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/google/uuid"
)

// windows holds the periods that the health route reports on, with their lengths in seconds.
var windows = map[string]int64{"Last1Minute": 60, "Last15Minute": 15 * 60, "Last1Hour": hour, "AllTime": math.MaxInt64}

const hour = 3600

// Health answers GET /api/health with this instance's counts of plans and applies. They are all 0 if service is nil.
func Health(service *Service) http.Handler {
	if service == nil {
		service = &Service{now: time.Now}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		attributes := map[string]any{"status": "OK"}
		now := service.now()
		for action, counter := range map[string]*counter{"Plan": &service.plans, "Apply": &service.applies} {
			for window, seconds := range windows {
				count := counter.within(now, seconds)
				attributes["terraform"+action+"Success"+window] = count.succeeded
				attributes["terraform"+action+"Failed"+window] = count.failed
			}
		}
		writeResource(w, http.StatusOK, resource{Type: "health", ID: uuid.NewString(), Attributes: attributes})
	})
}

type tally struct{ succeeded, failed int64 }

func (t *tally) add(other tally) {
	t.succeeded += other.succeeded
	t.failed += other.failed
}

// counter counts the outcomes of each second for the last hour. It uses the same memory however many outcomes there
// are.
type counter struct {
	mu      sync.Mutex
	total   tally
	seconds [hour]struct {
		at int64
		tally
	}
}

func (c *counter) add(now time.Time, succeeded bool) {
	one := tally{failed: 1}
	if succeeded {
		one = tally{succeeded: 1}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	second := &c.seconds[(now.Unix()%hour+hour)%hour]
	if second.at != now.Unix() {
		second.at = now.Unix()
		second.tally = tally{}
	}
	second.add(one)
	c.total.add(one)
}

func (c *counter) within(now time.Time, seconds int64) tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	if seconds > hour {
		return c.total
	}
	var sum tally
	for i := range c.seconds {
		if now.Unix()-c.seconds[i].at < seconds {
			sum.add(c.seconds[i].tally)
		}
	}
	return sum
}
