package gang_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/gang"
	"github.com/jobfan/jobfan/internal/gang/kv"
)

// TestMain makes this process the one member of a gang, for the examples.
func TestMain(m *testing.M) {
	store, server := serve(1, 0)
	for name, value := range variables(server, 0, 1) {
		os.Setenv(name, value)
	}
	goleak.VerifyTestMain(mainFunc(func() int {
		defer server.Close()
		defer store.Close()
		return m.Run()
	}))
}

type mainFunc func() int

func (f mainFunc) Run() int { return f() }

const token = "secret"

// serve serves a store for size workers.
func serve(size int, timeout time.Duration) (*kv.Store, *httptest.Server) {
	opts := kv.Options{Token: token, HeartbeatTimeout: timeout}
	for i := range size {
		opts.Members = append(opts.Members, kv.Member{Role: "worker", RoleIndex: i})
	}
	store := kv.NewStore(opts)
	return store, httptest.NewServer(store)
}

func variables(server *httptest.Server, rank, size int) map[string]string {
	return map[string]string{
		"JOBFAN_STORE": server.Listener.Addr().String(), "JOBFAN_STORE_TOKEN": token,
		"JOBFAN_ROLE": "worker", "JOBFAN_ROLE_INDEX": strconv.Itoa(rank), "JOBFAN_RANK": strconv.Itoa(rank),
		"JOBFAN_SIZE": strconv.Itoa(size), "JOBFAN_CLUSTER": `{"worker":["a:1"]}`,
	}
}

// start gives the test a gang of its own, and returns the way to join it.
func start(t *testing.T, size int, timeout time.Duration) (store *kv.Store, join func(rank int) *gang.Member) {
	store, server := serve(size, timeout)
	t.Cleanup(server.Close)
	t.Cleanup(store.Close)
	return store, func(rank int) *gang.Member {
		for name, value := range variables(server, rank, size) {
			t.Setenv(name, value)
		}
		m, err := gang.Join(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := m.Close(); err != nil {
				t.Error(err)
			}
		})
		return m
	}
}

func TestJoinReadsTheEnvironment(t *testing.T) {
	_, join := start(t, 3, 0)
	m := join(2)
	if got := fmt.Sprintln(m.Role, m.RoleIndex, m.Rank, m.Size, m.Cluster); got != "worker 2 2 3 map[worker:[a:1]]\n" {
		t.Error(got)
	}
	for name, bad := range map[string]string{"JOBFAN_STORE": "", "JOBFAN_STORE_TOKEN": "wrong", "JOBFAN_SIZE": "x", "JOBFAN_CLUSTER": "["} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, bad)
			if _, err := gang.Join(t.Context()); !errors.Is(err, executor.ErrInvalid) || !strings.Contains(err.Error(), name) {
				t.Error(err)
			}
		})
	}
}

// gradient is that of a line's squared error, over every size-th of 30 points from rank.
func gradient(w []float64, rank, size int) []float64 {
	g := make([]float64, 2)
	for i := rank; i < 30; i += size {
		x := float64(i)/15 - 1
		miss := w[0]*x + w[1] - (3*x - 2)
		g[0], g[1] = g[0]+miss*x, g[1]+miss
	}
	return g
}

func TestWorkersFollowOneProcessStepByStep(t *testing.T) {
	const steps, lr, momentum = 60, 0.01, 0.5
	var alone [steps][2]float64
	var w, velocity [2]float64
	for step := range steps {
		for i, g := range gradient(w[:], 0, 1) {
			velocity[i] = momentum*velocity[i] - lr*g
			w[i] += velocity[i]
		}
		alone[step] = w
	}
	if math.Hypot(w[0]-3, w[1]+2) > 1e-5 {
		t.Fatalf("one process reached only %v", w)
	}

	store, join := start(t, 3, 0)
	var wg sync.WaitGroup
	for rank := range 3 {
		m, ctx := join(rank), t.Context()
		wg.Go(func() {
			w := []float64{0, 0}
			err := errors.Join(m.SetOptimizer(ctx, gang.SGD{LearningRate: lr, Momentum: momentum}), m.Init(ctx, "w", w))
			for step := 0; step < steps && err == nil; step++ {
				if err = m.Push(ctx, "w", gradient(w, m.Rank, m.Size)); err == nil {
					w, err = m.Pull(ctx, "w")
				}
				if err == nil && math.Hypot(w[0]-alone[step][0], w[1]-alone[step][1]) > 1e-12 {
					err = fmt.Errorf("step %d gave %v, and one process %v", step, w, alone[step])
				}
			}
			if err != nil {
				t.Error(err)
				store.Close()
			}
		})
	}
	wg.Wait()
}

func TestSetOptimizerIsCommandZero(t *testing.T) {
	_, join := start(t, 1, 0)
	m, ctx := join(0), t.Context()
	train := func(key string, chosen error) []float64 {
		err := errors.Join(chosen, m.Init(ctx, key, []float64{1, 2}), m.Push(ctx, key, []float64{4, -2}), m.PushAsync(ctx, key, []float64{2, 6}))
		w, pullErr := m.Pull(ctx, key)
		if err := errors.Join(err, pullErr); err != nil {
			t.Fatal(err)
		}
		return w
	}
	for body, o := range map[string]gang.Optimizer{
		`{"name":"sgd"}`:  gang.SGD{},
		`{"name":"adam"}`: gang.Adam{},
		`{"name":"sgd","lr":0.1,"momentum":0.2,"wd":0.3,"rescale_grad":0.4}`: gang.SGD{
			LearningRate: 0.1, Momentum: 0.2, WeightDecay: 0.3, GradientScale: 0.4,
		},
		`{"name":"adam","lr":0.1,"beta1":0.2,"beta2":0.3,"epsilon":0.4,"wd":0.5,"rescale_grad":0.6}`: gang.Adam{
			LearningRate: 0.1, Beta1: 0.2, Beta2: 0.3, Epsilon: 0.4, WeightDecay: 0.5, GradientScale: 0.6,
		},
	} {
		got := train("typed "+body, m.SetOptimizer(ctx, o))
		if want := train(body, m.Command(ctx, 0, []byte(body))); !slices.Equal(got, want) {
			t.Errorf("%+v gave %v, and %s gave %v", o, got, body, want)
		}
	}
	for _, bad := range []gang.Optimizer{nil, gang.SGD{Momentum: 1}, gang.Adam{LearningRate: math.NaN()}} {
		if err := m.SetOptimizer(ctx, bad); !errors.Is(err, executor.ErrInvalid) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}

func TestACallReturnsItsContextsCause(t *testing.T) {
	_, join := start(t, 1, 0)
	cause := errors.New("time to save")
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Millisecond, cause)
	defer cancel()
	if _, err := join(0).Get(ctx, "never"); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

// Worker 0 joins first, so it would be the one named if it did not beat by itself.
func TestAMemberBeatsUntilClose(t *testing.T) {
	_, join := start(t, 2, 2*time.Second)
	m, ctx := join(0), t.Context()
	if err := join(1).Close(); err != nil {
		t.Fatal(err)
	}
	_, blocked := m.Get(ctx, "never")
	for _, err := range []error{blocked, m.Barrier(ctx, "b", 2), m.Init(ctx, "w", []float64{1})} {
		dead, ok := errors.AsType[*gang.DeadError](err)
		if !ok || dead.Role != "worker" || dead.RoleIndex != 1 || dead.Rank != 1 || err.Error() != "worker 1 is dead: no heartbeat for 2s" {
			t.Error(err)
		}
	}
}
