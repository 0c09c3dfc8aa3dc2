package kv

import (
	"context"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A vector is weights and the optimizer's state for them. An update makes new
// slices, so a pull needs no copy and a refused update leaves no trace.
type vector struct {
	weights []float64
	m, v    []float64 // nil until an update needs them
	updates int
}

// initVector stores the numbers of the lowest rank, once all workers have come.
func (s *Store) initVector(ctx context.Context, key string, rank int, numbers []float64) error {
	if _, err := s.pull(key); err == nil {
		return errInitTwice(key)
	}
	return s.meetWorkers(ctx, place{"init", key}, &arrival{rank: rank, numbers: numbers}, func(round []*arrival) error {
		if _, exists := s.vectors[key]; exists {
			return errInitTwice(key)
		}
		first := round[0]
		for _, a := range round {
			if len(a.numbers) != len(first.numbers) {
				return usage.Errorf("%v gave the vector %q %d numbers, but %v gave it %d",
					s.members[first.rank], key, len(first.numbers), s.members[a.rank], len(a.numbers))
			}
		}
		// With room for Adam's state, an update never finds the store full.
		if err := s.reserve(len(key) + entryCost + 3*numberSize*len(first.numbers)); err != nil {
			return err
		}
		s.vectors[key] = vector{weights: first.numbers}
		return nil
	})
}

func errInitTwice(key string) error {
	return usage.Errorf("the vector %q has had its init; push to change it, or use another key", key)
}

func (s *Store) pull(key string) ([]float64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	vec, exists := s.vectors[key]
	if !exists {
		return nil, usage.Errorf("there is no vector %q; init it first", key)
	}
	return vec.weights, nil
}

func (s *Store) checkLength(key string, gradient []float64) error {
	weights, err := s.pull(key)
	if err == nil && len(gradient) != len(weights) {
		return usage.Errorf("the vector %q has %d numbers, but the push has %d", key, len(weights), len(gradient))
	}
	return err
}

// push sums in the order of ranks, so the result does not depend on who came first.
func (s *Store) push(ctx context.Context, key string, rank int, gradient []float64) error {
	if err := s.checkLength(key, gradient); err != nil {
		return err
	}
	return s.meetWorkers(ctx, place{"push", key}, &arrival{rank: rank, numbers: gradient}, func(round []*arrival) error {
		sum := round[0].numbers
		for _, a := range round[1:] {
			for i, x := range a.numbers {
				sum[i] += x
			}
		}
		return s.update(key, sum)
	})
}

func (s *Store) pushAsync(key string, gradient []float64) error {
	if err := s.checkLength(key, gradient); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.optimizer == nil {
		return usage.Errorf("an asynchronous push needs an optimizer; set one with command 0, as in %s, or from Go with SetOptimizer", optimizerExample)
	}
	return s.update(key, gradient)
}

// update applies a gradient, or with no optimizer stores it. The caller holds s.mu.
func (s *Store) update(key string, gradient []float64) error {
	next := vector{weights: gradient}
	if s.optimizer != nil {
		next = s.optimizer.step(s.vectors[key], gradient)
	}
	for _, numbers := range [][]float64{next.weights, next.m, next.v} {
		if err := checkFinite(numbers); err != nil {
			return usage.Errorf("the update of %q overflows, and was dropped; scale the gradients or lr down: %w", key, err)
		}
	}
	s.vectors[key] = next
	return nil
}
