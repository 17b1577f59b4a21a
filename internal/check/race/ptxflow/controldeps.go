package ptxflow

import (
	"slices"

	"github.com/ptxemu/ptxemu/internal/frontend/ir"
)

// successors returns the instructions that may run after instruction i. The function's exit is len(insts).
func successors(insts []ir.Inst, i int) (next []int) {
	if i == len(insts) {
		return nil
	}
	in := &insts[i]
	switch in.Op {
	case "bra":
		next = append(next, in.Args[0].Target)
	case "ret", "exit", "trap", "brx": // a caller that meets brx must give up
		next = append(next, len(insts))
	default:
		return []int{i + 1}
	}
	if in.Guard != nil {
		next = append(next, i+1)
	}
	return next
}

// pathToExit returns a shortest path from an instruction to the function's exit, or nil if there is none.
func pathToExit(insts []ir.Inst, from int) (path []int) {
	const unseen = -2
	previous := slices.Repeat([]int{unseen}, len(insts)+1)
	previous[from] = -1
	for todo := []int{from}; len(todo) > 0 && previous[len(insts)] == unseen; todo = todo[1:] {
		for _, next := range successors(insts, todo[0]) {
			if previous[next] == unseen {
				previous[next] = todo[0]
				todo = append(todo, next)
			}
		}
	}
	if previous[len(insts)] == unseen {
		return nil
	}
	for i := len(insts); i >= 0; i = previous[i] {
		path = append(path, i)
	}
	slices.Reverse(path)
	return path
}

// controlledBy returns the instructions between a branch and its immediate post-dominator. That lies on every path to
// the exit, so it is the first instruction of one such path that no detour passes.
func controlledBy(insts []ir.Inst, branch int) (region []int) {
	placeOnPath := map[int]int{}
	path := pathToExit(insts, branch)
	for place, i := range path {
		placeOnPath[i] = place
	}
	if path == nil {
		path = []int{branch}
	}
	seen := map[int]bool{}
	for place, farthest := 0, 1; place < min(farthest, len(path)); place++ {
		for todo := []int{path[place]}; len(todo) > 0; todo = todo[1:] {
			region = append(region, todo[0])
			for _, next := range successors(insts, todo[0]) {
				if at, onPath := placeOnPath[next]; onPath {
					farthest = max(farthest, at)
				} else if !seen[next] {
					seen[next] = true
					todo = append(todo, next)
				}
			}
		}
	}
	return region
}
