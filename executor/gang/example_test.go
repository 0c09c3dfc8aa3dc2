package gang_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"

	"github.com/jobfan/jobfan/executor/gang"
)

// Members share out the shards through a counter, then wait for each other. The
// output, as in all examples here, is that of: jobfan gang --role worker=1 -- ./program
func Example() {
	ctx := context.Background()
	m, err := gang.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	const shards = 3
	for {
		shard, err := m.Add(ctx, "shard", 1)
		if err != nil {
			log.Fatal(err)
		}
		if shard > shards {
			break
		}
		fmt.Println(m.Role, m.RoleIndex, "takes shard", shard)
	}
	err = m.Barrier(ctx, "done", m.Size)
	if dead, ok := errors.AsType[*gang.DeadError](err); ok {
		log.Fatalf("the shards of %s %d are missing", dead.Role, dead.RoleIndex)
	} else if err != nil {
		log.Fatal(err)
	}
	// Output:
	// worker 0 takes shard 1
	// worker 0 takes shard 2
	// worker 0 takes shard 3
}

// One member chooses a seed, and all wait for it.
func ExampleMember_Get() {
	ctx := context.Background()
	m, err := gang.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	if m.Rank == 0 {
		if err := m.Set(ctx, "seed", []byte("42")); err != nil {
			log.Fatal(err)
		}
	}
	seed, err := m.Get(ctx, "seed")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the seed is %s\n", seed)
	// Output: the seed is 42
}

// The first member to come leads.
func ExampleMember_CompareAndSwap() {
	ctx := context.Background()
	m, err := gang.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	first, err := m.CompareAndSwap(ctx, "leader", nil, []byte(strconv.Itoa(m.Rank)))
	if err != nil {
		log.Fatal(err)
	}
	if first {
		fmt.Println("rank", m.Rank, "leads")
	}
	// Output: rank 0 leads
}

// Workers find the mean of their measurements by gradient descent.
func ExampleMember_SetOptimizer() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	m, err := gang.Join(ctx)
	check(err)
	defer m.Close()

	if m.Rank == 0 {
		check(m.SetOptimizer(ctx, gang.SGD{LearningRate: 0.5, GradientScale: 1 / float64(m.Size)}))
	}
	measured, mean := float64(10+m.Rank), []float64{0}
	check(m.Init(ctx, "mean", mean))
	for range 50 {
		check(m.Push(ctx, "mean", []float64{mean[0] - measured}))
		mean, err = m.Pull(ctx, "mean")
		check(err)
	}
	fmt.Printf("%.3f\n", mean[0])
	// Output: 10.000
}
