package world

import "time"

// An event is a call at a time. A timer owns its event, so that it can move or
// cancel it; all others are recycled.
type event struct {
	at       time.Duration
	order    uint64 // breaks ties: first come, first served
	owner    *Process
	fn       func()
	position int // in the heap, counting from 1; 0 outside it
	recycled bool
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

// queue is a binary heap of events. It is the hottest code of the simulator,
// and container/heap would make each comparison an interface call.
type queue struct {
	heap  []*event
	free  []*event
	order uint64
}

func (q *queue) empty() bool { return len(q.heap) == 0 }

func (q *queue) push(at time.Duration, owner *Process, fn func()) {
	var e *event
	if n := len(q.free); n > 0 {
		e, q.free = q.free[n-1], q.free[:n-1]
	} else {
		e = &event{recycled: true}
	}
	e.owner, e.fn = owner, fn
	q.move(e, at)
}

// move puts e into the queue at the given time, wherever it was before.
func (q *queue) move(e *event, at time.Duration) {
	q.order++
	e.at, e.order = at, q.order
	if e.position == 0 {
		q.heap = append(q.heap, e)
		e.position = len(q.heap)
	}
	q.settle(e, e.position-1)
}

func (q *queue) pop() (time.Duration, *Process, func()) {
	e := q.heap[0]
	q.remove(e)
	if e.recycled {
		q.free = append(q.free, e)
	}
	return e.at, e.owner, e.fn
}

func (q *queue) remove(e *event) {
	if e.position == 0 {
		return
	}
	n := len(q.heap) - 1
	last := q.heap[n]
	q.heap = q.heap[:n]
	if last != e {
		q.settle(last, e.position-1)
	}
	e.position = 0
}

// settle places e in the heap, starting from the vacant index i.
func (q *queue) settle(e *event, i int) {
	for i > 0 && e.before(q.heap[(i-1)/2]) {
		q.put(q.heap[(i-1)/2], i)
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(q.heap); child = 2*i + 1 {
		if child+1 < len(q.heap) && q.heap[child+1].before(q.heap[child]) {
			child++
		}
		if !q.heap[child].before(e) {
			break
		}
		q.put(q.heap[child], i)
		i = child
	}
	q.put(e, i)
}

func (q *queue) put(e *event, i int) {
	q.heap[i] = e
	e.position = i + 1
}
