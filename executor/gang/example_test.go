package gang_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/jobfan/jobfan/executor/gang"
)

// Members share out 100 shards through a counter, then wait for each other.
// Start it with: jobfan gang --role worker=4 -- ./program
func Example() {
	ctx := context.Background()
	m, err := gang.Join(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	for {
		shard, err := m.Add(ctx, "shard", 1)
		if err != nil {
			log.Fatal(err)
		}
		if shard > 100 {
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
}

// Workers find the mean of their ranks by gradient descent.
func ExampleMember_Push() {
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
		check(m.Command(ctx, 0, fmt.Appendf(nil, `{"name": "sgd", "lr": 0.5, "rescale_grad": %v}`, 1/float64(m.Size))))
	}
	w := []float64{0}
	check(m.Init(ctx, "w", w))
	for range 50 {
		check(m.Push(ctx, "w", []float64{w[0] - float64(m.Rank)}))
		w, err = m.Pull(ctx, "w")
		check(err)
	}
	fmt.Println(w)
}
