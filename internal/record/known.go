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
	// starts holds where each value of the hashes' top bits begins, which spares
	// a search most of its cache misses.
	starts []int32
	buf    []byte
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
	input, parameters := t.Input, t.Parameters
	if t.Key != "" {
		input, parameters = nil, nil
	}
	for _, field := range [...][]string{t.Args, t.Env, {t.Dir, t.Func, t.Key, string(input), string(parameters), t.Container, t.Stdin.identity()}} {
		k.buf = binary.AppendUvarint(k.buf, uint64(len(field)))
		for _, s := range field {
			k.buf = append(binary.AppendUvarint(k.buf, uint64(len(s))), s...)
		}
	}
	return knownTask{maphash.Bytes(seeds[0], k.buf), uint32(maphash.Bytes(seeds[1], k.buf)), int32(t.ID)}
}

const bucketBits = 17

func (a knownTask) bucket() int { return int(a.high >> (64 - bucketBits)) }

func (a knownTask) compare(b knownTask) int {
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	return cmp.Compare(a.low, b.low)
}

// loadKnown reads all the tasks that earlier coordinators stored.
func loadKnown(past *History) *knownTasks {
	k, tasks := &knownTasks{}, past.Reader()
	if n := len(past.tasks.blocks); n > 0 {
		k.tasks = make([]knownTask, 0, past.tasks.blocks[n-1].first+past.tasks.blocks[n-1].count)
	}
	for _, b := range past.tasks.blocks {
		for id := b.first; id < b.first+b.count; id++ {
			if t, err := tasks.Task(id); err == nil && t.Files == nil { // one that is damaged is stored anew, and its files decide of the others
				k.tasks = append(k.tasks, k.key(&t))
				k.haveResources = k.haveResources || len(t.Resources) > 0
			}
		}
	}
	k.sort()
	return k
}

func (k *knownTasks) sort() {
	slices.SortFunc(k.tasks, func(a, b knownTask) int { return cmp.Or(a.compare(b), cmp.Compare(a.id, b.id)) })
	if len(k.tasks) == 0 {
		return
	}
	k.starts = make([]int32, 1<<bucketBits+1)
	for _, t := range k.tasks {
		k.starts[t.bucket()+1]++
	}
	for i := range 1 << bucketBits {
		k.starts[i+1] += k.starts[i]
	}
}

// take returns the lowest id of a task like t that is not taken yet, or 0.
func (k *knownTasks) take(t *Task) int {
	if len(k.tasks) == 0 {
		return 0
	}
	want := k.key(t)
	near := k.tasks[k.starts[want.bucket()]:k.starts[want.bucket()+1]]
	i := sort.Search(len(near), func(i int) bool {
		order := near[i].compare(want)
		return order > 0 || (order == 0 && near[i].id > 0)
	})
	if i == len(near) || near[i].compare(want) != 0 {
		return 0
	}
	near[i].id *= -1
	return int(-near[i].id)
}
