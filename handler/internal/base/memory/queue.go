package memory

import "slices"

// change makes an edit, and then answers the waits that can be answered.
func (b *Budget) update(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
	for b.grantOne() {
		continue
	}
	b.leases = slices.DeleteFunc(b.leases, func(l *lease) bool { return l.held == 0 && !l.waiting() })
	b.makeWay()
	b.cache.shrinkTo(Capacity - b.held())
}

func (l *lease) waiting() bool { return len(l.waits) > 0 }

// wanted returns what a lease would hold if its first wait were granted.
func (l *lease) wanted() int64 {
	if l.waits[0].scope.ended {
		return l.held
	}
	return min(l.held+l.waits[0].bytes, MaxLease)
}

// queue returns the waiting leases in the order in which they are served: runners' first, and then the oldest.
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

// grantOne serves the first wait that fits. Only small work passes one that lacks nothing but room, which would
// otherwise never get its turn.
func (b *Budget) grantOne() bool {
	passing := false
	for _, l := range b.queue() {
		wanted := l.wanted()
		switch {
		case wanted == l.held, wanted <= tinyLease:
		case !b.withinShare(l), passing && wanted > share:
			continue
		case b.held()-l.counted()+wanted > Capacity:
			passing = true
			continue
		}
		w := l.waits[0]
		w.scope.held, l.held, l.waits = w.scope.held+wanted-l.held, wanted, l.waits[1:]
		w.answer <- nil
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

func (l *lease) counted() int64 {
	if l.held <= tinyLease {
		return 0
	}
	return l.held
}

// withinShare reports whether the owner's share allows a lease its first wait. The owner's largest lease may always
// grow, so an owner's leases never wait for each other in a circle.
func (b *Budget) withinShare(l *lease) bool {
	var sum, largest int64
	for _, other := range b.leases {
		if other != l && other.owner == l.owner {
			sum, largest = sum+other.counted(), max(largest, other.counted())
		}
	}
	wanted, limit := l.wanted(), int64(share)
	if wanted <= smallLease {
		limit += smallShare
	}
	return l.counted() > 0 && l.held >= largest || sum+wanted-max(largest, wanted) <= limit
}

// makeWay refuses waiting leases, the last in the queue first, while what they hold keeps the first from ever fitting.
func (b *Budget) makeWay() {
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
			for _, w := range l.waits {
				w.answer <- busy()
			}
			l.waits, l.refused, excess = nil, true, excess-l.held
		}
	}
}
