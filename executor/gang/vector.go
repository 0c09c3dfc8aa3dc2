package gang

import (
	"context"
	"encoding/json"

	"github.com/jobfan/jobfan/internal/gang/kv"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Init makes the vector under key, once. Every worker calls it and waits for
// the others; the weights of the lowest rank are kept.
//
// The workers are the members with the role "worker". In a gang without that
// role they are all but "ps", "server" and "scheduler".
func (m *Member) Init(ctx context.Context, key string, weights []float64) error {
	return public(m.client.Init(ctx, key, weights))
}

// Push waits until every worker has pushed to key, and the optimizer has
// applied the sum once. With no optimizer, the sum replaces the vector.
func (m *Member) Push(ctx context.Context, key string, gradient []float64) error {
	return public(m.client.Push(ctx, key, gradient))
}

// PushAsync has the optimizer apply gradient at once, without the other
// workers. It is an error before [Member.SetOptimizer].
func (m *Member) PushAsync(ctx context.Context, key string, gradient []float64) error {
	return m.client.PushAsync(ctx, key, gradient)
}

// Pull returns the vector under key. It is an error before [Member.Init].
func (m *Member) Pull(ctx context.Context, key string) ([]float64, error) {
	return m.client.Pull(ctx, key)
}

// SetOptimizer chooses how pushes change every vector, and clears the state of
// the optimizer before it. One member calls it for the gang. If a worker does
// so before its [Member.Init], no push can come first.
func (m *Member) SetOptimizer(ctx context.Context, o Optimizer) error {
	if o == nil {
		return usage.Errorf("the optimizer is nil; give a gang.SGD or a gang.Adam")
	}
	name, numbers := o.settings()
	fields := map[string]any{"name": name}
	for key, x := range numbers {
		if x != 0 { // the store knows the defaults
			fields[key] = x
		}
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return usage.Errorf("an optimizer takes only finite numbers, not %+v", o)
	}
	return m.Command(ctx, kv.SetOptimizer, body)
}

// Command sends the store's controller a command, as `jobfan kv command` does.
// Command 0 is [Member.SetOptimizer] with a body of JSON, which suits settings
// from a file, and in which 0 is never taken for the default:
//
//	{"name": "sgd", "lr": 0.01, "momentum": 0, "wd": 0, "rescale_grad": 1}
//	{"name": "adam", "lr": 0.001, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8, "wd": 0, "rescale_grad": 1}
//
// Any other id is no error, but a warning in the gang's log and in ctx's zerolog logger.
func (m *Member) Command(ctx context.Context, id int, body []byte) error {
	return m.client.Command(ctx, id, body)
}

// An Optimizer is an [SGD] or an [Adam]. It runs in the store, so there can be
// no others. Both move each weight w by
//
//	g = GradientScale·gradient + WeightDecay·w
//
// where the gradient of a [Member.Push] is the workers' sum. For their mean,
// set GradientScale to one over their number.
type Optimizer interface {
	settings() (name string, numbers map[string]float64)
}

// SGD is gradient descent with momentum. A field that is zero takes its default.
//
//	m = Momentum·m − LearningRate·g
//	w = w + m
type SGD struct {
	LearningRate  float64 // the default is 0.01
	Momentum      float64 // from 0 to below 1
	WeightDecay   float64
	GradientScale float64 // the default is 1
}

func (o SGD) settings() (string, map[string]float64) {
	return "sgd", map[string]float64{"lr": o.LearningRate, "momentum": o.Momentum, "wd": o.WeightDecay, "rescale_grad": o.GradientScale}
}

// Adam scales each weight's step by its recent gradients. A field that is zero
// takes its default; for a Beta1 of 0, use [Member.Command]. At a vector's
// update t, from 1:
//
//	m = Beta1·m + (1−Beta1)·g
//	v = Beta2·v + (1−Beta2)·g²
//	w = w − LearningRate·√(1−Beta2^t)/(1−Beta1^t) · m/(√v + Epsilon)
type Adam struct {
	LearningRate  float64 // the default is 0.001
	Beta1, Beta2  float64 // below 1; the defaults are 0.9 and 0.999
	Epsilon       float64 // the default is 1e-8
	WeightDecay   float64
	GradientScale float64 // the default is 1
}

func (o Adam) settings() (string, map[string]float64) {
	return "adam", map[string]float64{
		"lr": o.LearningRate, "beta1": o.Beta1, "beta2": o.Beta2, "epsilon": o.Epsilon,
		"wd": o.WeightDecay, "rescale_grad": o.GradientScale,
	}
}
