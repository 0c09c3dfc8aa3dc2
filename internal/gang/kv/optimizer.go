package kv

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// SetOptimizer is the id of the one command that the controller knows.
const SetOptimizer = 0

const (
	optimizerExample = `{"name":"sgd","lr":0.1}`
	maxOptimizer     = 4096 // bytes of JSON
)

// An optimizer is SGD with momentum, or Adam, with MXNet's formulas and defaults.
type optimizer struct {
	adam                  bool
	lr, wd, rescale       float64
	momentum              float64
	beta1, beta2, epsilon float64
}

// A setting is a number of an optimizer, which must lie in [least, below).
type setting struct {
	value        *float64
	least, below float64
	want         string
}

// serveCommand is the controller. It answers with a warning for an id that it does not know.
func (s *Store) serveCommand(_ context.Context, c call) ([]byte, error) {
	id, err := parseInteger([]byte(c.key))
	if err != nil {
		return nil, err
	}
	if id != SetOptimizer {
		from := ""
		if c.rank != NoRank {
			from = fmt.Sprintf(" from %v (rank %d)", s.members[c.rank], c.rank)
		}
		warning := fmt.Sprintf("the store ignored the unknown command %d%s, with the body %.200q", id, from, c.body)
		if s.opts.Warn != nil {
			s.opts.Warn(warning)
		}
		return fmt.Appendln(nil, warning), nil
	}
	o, err := parseOptimizer(c.body)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.optimizer = o
	for key, vec := range s.vectors {
		s.vectors[key] = vector{weights: vec.weights}
	}
	return nil, nil
}

func parseOptimizer(body []byte) (*optimizer, error) {
	var fields map[string]json.RawMessage
	var name string
	if len(body) > maxOptimizer || json.Unmarshal(body, &fields) != nil || json.Unmarshal(fields["name"], &name) != nil {
		return nil, usage.Errorf("an optimizer is a JSON object of at most %d bytes with a name, such as %s, not %.60q", maxOptimizer, optimizerExample, body)
	}
	delete(fields, "name")

	amount := func(p *float64) setting { return setting{p, 0, math.Inf(1), "0 or more"} }
	fraction := func(p *float64) setting { return setting{p, 0, 1, "from 0 to below 1"} }
	o := &optimizer{rescale: 1}
	settings := map[string]setting{"lr": amount(&o.lr), "wd": amount(&o.wd), "rescale_grad": {&o.rescale, math.Inf(-1), math.Inf(1), "of any size"}}
	switch strings.ToLower(name) {
	case "sgd":
		o.lr = 0.01
		settings["momentum"] = fraction(&o.momentum)
	case "adam":
		o.adam, o.lr, o.beta1, o.beta2, o.epsilon = true, 0.001, 0.9, 0.999, 1e-8
		settings["beta1"], settings["beta2"] = fraction(&o.beta1), fraction(&o.beta2)
		settings["epsilon"] = setting{&o.epsilon, math.SmallestNonzeroFloat64, math.Inf(1), "above 0"}
	default:
		return nil, usage.Errorf("there is no optimizer %.40q; use sgd or adam", name)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		s, known := settings[key]
		if !known {
			return nil, usage.Errorf("%s has no setting %.40q; it has %s", name, key, strings.Join(slices.Sorted(maps.Keys(settings)), ", "))
		}
		var x *float64
		if json.Unmarshal(fields[key], &x) != nil || x == nil || *x < s.least || *x >= s.below {
			return nil, usage.Errorf("%s must be a number, %s, not %.40s", key, s.want, fields[key])
		}
		*s.value = *x
	}
	return o, nil
}

// step returns what old becomes after one gradient.
func (o *optimizer) step(old vector, gradient []float64) vector {
	n := len(gradient)
	next := vector{weights: make([]float64, n), m: make([]float64, n), updates: old.updates + 1}
	copy(next.m, old.m)
	if !o.adam {
		for i, w := range old.weights {
			g := o.rescale*gradient[i] + o.wd*w
			next.m[i] = o.momentum*next.m[i] - o.lr*g
			next.weights[i] = w + next.m[i]
		}
		return next
	}
	next.v = make([]float64, n)
	copy(next.v, old.v)
	t := float64(next.updates)
	rate := o.lr * math.Sqrt(1-math.Pow(o.beta2, t)) / (1 - math.Pow(o.beta1, t))
	for i, w := range old.weights {
		g := o.rescale*gradient[i] + o.wd*w
		next.m[i] = o.beta1*next.m[i] + (1-o.beta1)*g
		next.v[i] = o.beta2*next.v[i] + (1-o.beta2)*g*g
		next.weights[i] = w - rate*next.m[i]/(math.Sqrt(next.v[i])+o.epsilon)
	}
	return next
}
