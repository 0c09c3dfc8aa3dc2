// Linear fits y = 3x - 2 through the gang's store. Each worker holds a share of
// the points, and any number of workers reach the same weights:
//
//	go build -o linear ./testdata/training/linear
//	jobfan gang --role worker=3 -- ./linear
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/jobfan/jobfan/executor/gang"
)

const points, steps = 60, 200

func main() {
	if err := train(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func train(ctx context.Context) error {
	m, err := gang.Join(ctx)
	if err != nil {
		return err
	}
	defer m.Close()

	// The store sums the gradients, and GradientScale makes that their mean.
	// Init waits for every worker, so the optimizer is set before any push.
	if m.Rank == 0 {
		optimizer := gang.SGD{LearningRate: 0.3, Momentum: 0.5, GradientScale: 1.0 / points}
		if err := m.SetOptimizer(ctx, optimizer); err != nil {
			return err
		}
	}
	w := []float64{0, 0}
	if err := m.Init(ctx, "w", w); err != nil {
		return err
	}
	for range steps {
		if err := m.Push(ctx, "w", gradient(w, m.Rank, m.Size)); err != nil {
			return err
		}
		if w, err = m.Pull(ctx, "w"); err != nil {
			return err
		}
	}
	fmt.Printf("slope %.6f intercept %.6f\n", w[0], w[1])
	return nil
}

// gradient is that of half the squared error, over every size-th point from rank.
func gradient(w []float64, rank, size int) []float64 {
	g := make([]float64, 2)
	for i := rank; i < points; i += size {
		x := 2*float64(i)/points - 1
		miss := w[0]*x + w[1] - (3*x - 2)
		g[0] += miss * x
		g[1] += miss
	}
	return g
}
