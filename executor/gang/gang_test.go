package gang_test

import (
	"errors"
	"fmt"
	"math"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/executor/gang"
	"github.com/jobfan/jobfan/internal/kv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start serves a store for size workers, and returns the way to join it.
func start(t *testing.T, size int, timeout time.Duration) (store *kv.Store, join func(rank int) *gang.Member) {
	opts := kv.Options{Token: "secret", HeartbeatTimeout: timeout}
	for i := range size {
		opts.Members = append(opts.Members, kv.Member{Role: "worker", RoleIndex: i})
	}
	store = kv.NewStore(opts)
	server := httptest.NewServer(store)
	t.Cleanup(server.Close)
	t.Cleanup(store.Close)
	return store, func(rank int) *gang.Member {
		for name, value := range map[string]string{
			"STORE": server.Listener.Addr().String(), "STORE_TOKEN": opts.Token, "ROLE": "worker", "ROLE_INDEX": strconv.Itoa(rank),
			"RANK": strconv.Itoa(rank), "SIZE": strconv.Itoa(size), "CLUSTER": `{"worker":["a:1"]}`,
		} {
			t.Setenv("JOBFAN_"+name, value)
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
			err := errors.Join(m.Command(ctx, 0, fmt.Appendf(nil, `{"name":"sgd","lr":%v,"momentum":%v}`, lr, momentum)), m.Init(ctx, "w", w))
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
		if !ok || dead.Role != "worker" || dead.RoleIndex != 1 || err.Error() != "worker 1 is dead: no heartbeat for 2s" {
			t.Error(err)
		}
	}
}
