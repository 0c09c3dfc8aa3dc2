package kv

import (
	"context"
	"errors"
	"fmt"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A vector is weights and the optimizer's state for them. An update makes new
// slices, so a pull needs no copy and a refused update leaves no trace.
type vector struct {
	weights []float64
	m, v    []float64 // nil until an update needs them
	updates int
}

// serveInit stores the numbers of the lowest rank, once all workers have come.
func (s *Store) serveInit(ctx context.Context, c call) ([]byte, error) {
	numbers, err := c.numbers()
	if err = errors.Join(err, c.needRank()); err != nil {
		return nil, err
	}
	errTwice := usage.Errorf("the vector %q has had its init; push to change it, or use another key", c.key)
	if _, err := s.pull(c.key); err == nil {
		return nil, errTwice
	}
	return nil, s.meetWorkers(ctx, place{"init", c.key}, &arrival{rank: c.rank, numbers: numbers}, func(round []*arrival) error {
		if _, exists := s.vectors[c.key]; exists {
			return errTwice
		}
		first := round[0]
		for _, a := range round {
			if len(a.numbers) != len(first.numbers) {
				return usage.Errorf("%v gave the vector %q %d numbers, but %v gave it %d",
					s.members[first.rank], c.key, len(first.numbers), s.members[a.rank], len(a.numbers))
			}
		}
		// With room for Adam's state, an update never finds the store full.
		if err := s.reserve(len(c.key) + entryCost + 3*numberSize*len(first.numbers)); err != nil {
			return err
		}
		s.vectors[c.key] = vector{weights: first.numbers}
		return nil
	})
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

func (s *Store) servePull(_ context.Context, c call) ([]byte, error) {
	weights, err := s.pull(c.key)
	if c.wantsBinary {
		return encodeNumbers(weights), err
	}
	return fmt.Appendf(nil, "[%s]\n", FormatNumbers(weights, ", ")), err
}

func (s *Store) servePush(ctx context.Context, c call) ([]byte, error) {
	gradient, err := c.numbers()
	if err != nil {
		return nil, err
	}
	async := c.query.Has("async")
	if value := c.query.Get("async"); value != "" {
		return nil, usage.Errorf("async takes no value, not %.40q; leave it out for a synchronous push", value)
	}
	if err := c.needRank(); err != nil && !async {
		return nil, err
	}
	switch weights, err := s.pull(c.key); {
	case err != nil:
		return nil, err
	case len(gradient) != len(weights):
		return nil, usage.Errorf("the vector %q has %d numbers, but the push has %d", c.key, len(weights), len(gradient))
	case async:
		return nil, s.pushAsync(c.key, gradient)
	}
	// The sum is in the order of ranks, so the result does not depend on who came first.
	return nil, s.meetWorkers(ctx, place{"push", c.key}, &arrival{rank: c.rank, numbers: gradient}, func(round []*arrival) error {
		sum := round[0].numbers
		for _, a := range round[1:] {
			for i, x := range a.numbers {
				sum[i] += x
			}
		}
		return s.update(c.key, sum)
	})
}

func (s *Store) pushAsync(key string, gradient []float64) error {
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
