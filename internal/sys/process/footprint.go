package process

import "time"

// A footprint is what one process holds, in bytes, and the CPU time that it has used.
type footprint struct {
	Facts
	// forked says that it has not called exec, and so may share its parent's pages.
	forked bool
	// delegates says that it is a program whose work is done by processes that are not below it.
	delegates bool
	// cpu includes that of the children that it has waited for.
	cpu time.Duration

	// private includes what is swapped out, and mapped is the resident part of files.
	private, shared, mapped, pageTables int64
	resident, peak, virtual             int64
}

// borrows reports whether f runs in its parent's very memory, as after vfork.
// A real fork differs at once, for it gets none of the pages of files.
func (f footprint) borrows(parent footprint) bool {
	return f.forked && f.virtual == parent.virtual && f.mapped == parent.mapped && f.pageTables == parent.pageTables
}

// A tree holds the processes of a task, by pid.
type tree map[int]footprint

// A sum is the memory of a tree, with a page counted for each process that has it.
type sum struct {
	private, shared, pageTables int64
	// mapped is that of the process with the most. The others mostly map the same libraries.
	mapped int64
	// largest is the most that one process holds, and twice the most that can have been counted again.
	largest, twice int64
}

func (s sum) total() int64 { return max(s.largest, s.private+s.shared+s.pageTables+s.mapped) }

// doubtful reports whether so much may be shared that it is worth a walk through the page tables.
func (s sum) doubtful() bool { return s.twice > max(s.total()/20, 4<<20) }

func (t tree) sum() (s sum) {
	var mostShared int64
	for _, f := range t {
		s.private, s.shared, s.pageTables = s.private+f.private, s.shared+f.shared, s.pageTables+f.pageTables
		s.mapped, s.largest, mostShared = max(s.mapped, f.mapped), max(s.largest, f.resident), max(mostShared, f.shared)
		if parent, ok := t[f.Parent]; f.forked && ok {
			s.twice += min(f.private, max(parent.private, parent.peak))
		} else if f.forked {
			s.twice += f.private
		}
	}
	s.twice += s.shared - mostShared
	return s
}

// apportion returns s with each page counted once. That takes some milliseconds for each gigabyte.
func (t tree) apportion(s sum) sum {
	shares := map[int][2]int64{}
	for pid, f := range t {
		if private, shared, ok := sharesOf(pid); ok {
			shares[pid] = [2]int64{min(private, f.private), min(shared, f.shared)}
		}
	}
	for pid, f := range t {
		share, ok := shares[pid]
		if !holdsMemory(pid) { // it has just left its share to those that were read after it
			share = [2]int64{}
		} else if !ok {
			continue
		}
		s.private, s.shared = s.private-f.private+share[0], s.shared-f.shared+share[1]
	}
	return s
}

// A lineage says which processes there are, and who started each session.
type lineage struct {
	members map[int][]int // by session
	leaders map[int]Facts // by session, as they were when first seen
	founded map[int][]int // sessions, by their leader's parent
}

// next takes a census. Only the leaders of new sessions cost a look.
func (l lineage) next() lineage {
	now := lineage{members: census(), leaders: map[int]Facts{}, founded: map[int][]int{}}
	for session := range now.members {
		leader, known := l.leaders[session]
		if !known {
			leader = Look(session)
		}
		now.leaders[session], now.founded[leader.Parent] = leader, append(now.founded[leader.Parent], session)
	}
	return now
}

// treeOf reads root, those of its former tree that still live, and all in the sessions that any of these lead or have started.
func (l lineage) treeOf(root int, former tree) tree {
	t, queue := tree{}, []int{root}
	for pid := range former {
		queue = append(queue, pid)
	}
	seen := map[int]bool{}
	for i := 0; i < len(queue); i++ {
		pid := queue[i]
		if seen[pid] {
			continue
		}
		seen[pid] = true
		f, ok := footprintOf(pid)
		if old, known := former[pid]; !ok || (known && old.Start != f.Start) {
			continue
		}
		t[pid], queue = f, append(queue, l.members[pid]...)
		for _, session := range l.founded[pid] {
			if l.leaders[session].Start >= f.Start { // or its parent was an earlier owner of the pid
				queue = append(queue, l.members[session]...)
			}
		}
	}
	var borrowers []int
	for pid, f := range t {
		if parent, ok := t[f.Parent]; ok && f.borrows(parent) {
			borrowers = append(borrowers, pid)
		}
	}
	for _, pid := range borrowers {
		t[pid] = footprint{Facts: t[pid].Facts, cpu: t[pid].cpu}
	}
	return t
}
