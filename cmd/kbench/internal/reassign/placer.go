package reassign

import (
	"cmp"
	"slices"
)

// A placer deals replicas out to brokers. Leaders take turns. Each follower
// goes to the rack that has the fewest of its partition's replicas, and there to
// the broker that follows the fewest partitions.
type placer struct {
	brokers   []int32
	racks     map[int32]string
	following map[int32]int
	placed    int // partitions so far
}

func newPlacer(brokers []int32, racks map[int32]string) *placer {
	return &placer{brokers: slices.Sorted(slices.Values(brokers)), racks: racks, following: map[int32]int{}}
}

// next returns count replicas, at most one on each broker.
func (p *placer) next(count int) []int32 {
	n := len(p.brokers)
	turn, round := p.placed%n, p.placed/n
	p.placed++
	replicas := []int32{p.brokers[turn]}
	inRack := map[string]int{p.racks[replicas[0]]: 1}

	// Ties go to the first candidate. Starting further from the leader in each
	// round spreads a failed broker's partitions over all the others.
	candidates := slices.Concat(p.brokers[turn+1:], p.brokers[:turn])
	shift := round % max(n-1, 1)
	candidates = slices.Concat(candidates[shift:], candidates[:shift])
	for len(replicas) < count {
		best := slices.MinFunc(without(candidates, replicas), func(a, b int32) int {
			return cmp.Or(cmp.Compare(inRack[p.racks[a]], inRack[p.racks[b]]), cmp.Compare(p.following[a], p.following[b]))
		})
		replicas = append(replicas, best)
		inRack[p.racks[best]]++
		p.following[best]++
	}
	return replicas
}
