package memory

import "slices"

// update runs edit under the budget's mutex. Then it serves the reservations that now fit, refuses those that would
// deadlock, and evicts cached values if the work needs their room.
func (b *Budget) update(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
	for b.serveNext() {
		continue
	}
	b.leases = slices.DeleteFunc(b.leases, func(l *lease) bool { return l.held == 0 && !l.waiting() })
	b.breakDeadlock()
	b.cache.shrinkTo(Capacity - b.held())
}

func (l *lease) waiting() bool { return len(l.pending) > 0 }

// wanted returns what the lease would hold if its first waiting reservation were served.
func (l *lease) wanted() int64 {
	if l.pending[0].scope.ended {
		return l.held
	}
	return min(l.held+l.pending[0].bytes, MaxLease)
}

// queue returns the waiting leases in the order in which they are served: the runners' first, and otherwise the oldest
// first.
func (b *Budget) queue() []*lease {
	var queue []*lease
	for _, runner := range []bool{true, false} {
		for _, l := range b.leases {
			if l.waiting() && l.owner.Runner == runner {
				queue = append(queue, l)
			}
		}
	}
	return queue
}

// serveNext serves the first reservation that fits, and reports whether there was one. If a lease is waiting only for
// room, then only small leases may overtake it. Otherwise it might never get its turn.
func (b *Budget) serveNext() bool {
	overtaking := false
	for _, l := range b.queue() {
		wanted := l.wanted()
		switch {
		case wanted == l.held, wanted <= tinyLease:
			// This takes nothing from the budget.
		case !b.withinShare(l), overtaking && wanted > ownerShare:
			continue
		case b.held()-l.counted()+wanted > Capacity:
			overtaking = true
			continue
		}
		next := l.pending[0]
		l.pending = l.pending[1:]
		next.scope.held += wanted - l.held
		l.held = wanted
		next.answer <- nil
		return true
	}
	return false
}

func (b *Budget) held() (held int64) {
	for _, l := range b.leases {
		held += l.counted()
	}
	return held
}

// counted returns how much of the lease counts against [Capacity].
func (l *lease) counted() int64 {
	if l.held <= tinyLease {
		return 0
	}
	return l.held
}

// withinShare reports whether serving a lease's first reservation keeps its owner within [ownerShare]. The owner's
// largest lease may always grow, so that the leases of one owner cannot deadlock.
func (b *Budget) withinShare(l *lease) bool {
	var sum, largest int64
	for _, other := range b.leases {
		if other != l && other.owner == l.owner {
			sum += other.counted()
			largest = max(largest, other.counted())
		}
	}
	wanted := l.wanted()
	limit := int64(ownerShare)
	if wanted <= smallLease {
		limit += smallShare
	}
	isLargest := l.counted() > 0 && l.held >= largest
	allButLargest := sum + wanted - max(largest, wanted)
	return isLargest || allButLargest <= limit
}

// breakDeadlock handles the case in which the waiting leases hold so much that the first of them could never be served.
// It refuses the others, starting at the end of the queue, until the first would fit.
func (b *Budget) breakDeadlock() {
	queue := b.queue()
	first := slices.IndexFunc(queue, b.withinShare)
	if first < 0 {
		return
	}
	var stuck int64
	for _, l := range queue {
		stuck += l.counted()
	}
	excess := stuck - queue[first].counted() + queue[first].wanted() - Capacity
	for i, l := range slices.Backward(queue) {
		if excess > 0 && i != first && l.counted() > 0 {
			for _, w := range l.pending {
				w.answer <- busy()
			}
			l.pending = nil
			l.refused = true
			excess -= l.held
		}
	}
}
