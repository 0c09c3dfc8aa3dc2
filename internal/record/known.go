package record

import (
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"
	"sort"
)

// knownTasks matches new tasks to stored ones by their content. It takes 16
// bytes a task, where a map would take five times that, and nothing in a new run.
type knownTasks struct {
	tasks []knownTask
	buf   []byte
	// haveResources says that some task has resources of its own.
	haveResources bool
}

// A knownTask is 96 bits of hash and an id, which is negated once it is taken.
type knownTask struct {
	high uint64
	low  uint32
	id   int32
}

// The hashes are never stored, so they can be seeded anew in each process.
var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// key hashes what makes a task the task that it is.
func (k *knownTasks) key(t *Task) knownTask {
	k.buf = k.buf[:0]
	for _, field := range [...][]string{t.Args, t.Env, {t.Dir}} {
		k.buf = binary.AppendUvarint(k.buf, uint64(len(field)))
		for _, s := range field {
			k.buf = append(binary.AppendUvarint(k.buf, uint64(len(s))), s...)
		}
	}
	return knownTask{maphash.Bytes(seeds[0], k.buf), uint32(maphash.Bytes(seeds[1], k.buf)), int32(t.ID)}
}

func (a knownTask) compare(b knownTask) int {
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	return cmp.Compare(a.low, b.low)
}

func (k *knownTasks) add(t *Task) {
	k.tasks = append(k.tasks, k.key(t))
	k.haveResources = k.haveResources || len(t.Resources) > 0
}

func (k *knownTasks) sort() {
	slices.SortFunc(k.tasks, func(a, b knownTask) int { return cmp.Or(a.compare(b), cmp.Compare(a.id, b.id)) })
}

// take returns the lowest id of a task like t that is not taken yet, or 0.
func (k *knownTasks) take(t *Task) int {
	if len(k.tasks) == 0 {
		return 0
	}
	want := k.key(t)
	i := sort.Search(len(k.tasks), func(i int) bool {
		order := k.tasks[i].compare(want)
		return order > 0 || (order == 0 && k.tasks[i].id > 0)
	})
	if i == len(k.tasks) || k.tasks[i].compare(want) != 0 {
		return 0
	}
	k.tasks[i].id *= -1
	return int(-k.tasks[i].id)
}
