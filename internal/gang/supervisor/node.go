package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"github.com/jobfan/jobfan/internal/gang/kv"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/machine"
	"github.com/jobfan/jobfan/internal/sys/process"
)

// A node is the supervisor of the members on one machine.
type node struct {
	attempt
	index   int
	members []roster.Member // of the whole gang
	store   *kv.Client
	// head is the parent of the first node's supervisor, and nil on the others.
	head *os.Process
}

// An exit is a node's report that a member has ended.
type exit struct {
	Rank, Code int
	Signal     syscall.Signal
	// Error says why it did not start, or was cut off.
	Error string
	// OutOfMemory says that the kernel has killed a process of the job on its node.
	OutOfMemory bool
}

var (
	// errStopped is the head's order to stop.
	errStopped    = errors.New("the gang has ended")
	errHeadSilent = errors.New("the gang's head has not answered")
)

// superviseNode is the main function of a node's supervisor. Its arguments
// are the node's index, the number of nodes, and those of the task.
func superviseNode(args []string) error {
	// Slurm sends steps TERM when a preemption's grace begins, and that time is
	// the members'. An ignored signal, unlike a caught one, would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	if len(args) < 2 {
		return errors.New("a node's supervisor is started only by its gang")
	}
	a, err := attemptOf(args[2:])
	if err != nil {
		return err
	}
	index, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	nodes, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	release, err := process.Guard()
	if err != nil {
		return err
	}
	defer release()
	store := kv.NewClient(os.Getenv(kv.AddressVariable), os.Getenv(kv.TokenVariable), kv.NoRank)
	n := &node{attempt: a, index: index, members: a.Members(nodes), store: store}
	if parent := os.Getppid(); index == 0 && parent > 1 { // the parent is 1 if the head has already died
		n.head, _ = os.FindProcess(parent) // it cannot fail on Unix
	}
	return n.run(context.Background())
}

// run returns once the gang is over and this node's members have ended. It is
// an error only if the head does not know why.
func (n *node) run(parent context.Context) error {
	ctx, stop := context.WithCancelCause(parent)
	report := n.measure()
	var running sync.WaitGroup
	running.Go(func() { stop(n.sendHeartbeats(ctx)) })
	started, err := n.startMembers(ctx, &running)
	if err == nil {
		err = n.followOrders(ctx, started)
	}
	stop(err)
	err = context.Cause(ctx)

	// The task ends only when the head does. Wake a head that is suspended, so that it can report.
	silent := n.head != nil && errors.Is(err, errHeadSilent)
	if silent {
		_ = n.head.Signal(syscall.SIGCONT)
	}
	if heard := n.acknowledge(parent); silent && !heard {
		// Killing the head kills this process too, so the members get their grace first.
		kill := func() { _ = n.head.Kill() }
		defer kill()
		defer clock.AfterFunc(n.Grace, kill).Stop() // their output may be stuck in the head's pipes
	}
	running.Wait()
	if errors.Is(err, errStopped) {
		report(parent)
	}

	if _, dead := errors.AsType[*kv.DeadError](err); dead || errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// measure begins to measure this node, unless it is the runner's, and returns how to tell the head.
func (n *node) measure() (report func(context.Context)) {
	if n.index == 0 {
		return func(context.Context) {}
	}
	stop := process.MeasureSelf(process.OwnJob)
	return func(ctx context.Context) {
		ctx, cancel := clock.WithTimeout(ctx, ackTime, nil)
		defer cancel()
		_ = n.store.Set(ctx, usageKey(n.index), []byte(toJSON(stop()))) // the head notices that it is missing
	}
}

// acknowledge tells the head that this node is stopping its members, and reports
// whether it heard. If not, it may end this supervisor before their grace is over.
func (n *node) acknowledge(ctx context.Context) bool {
	ctx, cancel := clock.WithTimeout(ctx, ackTime, nil)
	defer cancel()
	_, err := n.store.Add(ctx, stoppingKey(n.index), 1)
	return err == nil
}

// sendHeartbeats returns when ctx ends, or the head no longer answers.
func (n *node) sendHeartbeats(ctx context.Context) error {
	var ranks []int
	for _, m := range onNode(n.members, n.index) {
		ranks = append(ranks, m.Rank)
	}
	for n.HeartbeatTimeout > 0 && ctx.Err() == nil {
		call, cancel := clock.WithTimeout(ctx, n.HeartbeatTimeout, nil)
		next, err := n.store.Heartbeat(call, ranks...)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%w for %v", errHeadSilent, n.HeartbeatTimeout)
		} else if err != nil {
			return err
		}
		_ = clock.Sleep(ctx, next) // the loop looks at ctx
	}
	<-ctx.Done()
	return nil
}

func (n *node) startMembers(ctx context.Context, running *sync.WaitGroup) (started []*process.Process, err error) {
	own := onNode(n.members, n.index)
	s := scene{attempt: n.attempt, members: n.members, inherited: os.Environ(), gpus: machine.GPUs()}
	if s.cluster, err = n.agreeOnPorts(ctx, len(own)); err != nil {
		return nil, err
	}
	kills, _ := machine.MemoryKills()
	killsBefore := kills.Count()
	for _, m := range own {
		out, errOut := &lineWriter{to: os.Stdout, tag: m.String() + "\t"}, &lineWriter{to: os.Stderr, tag: m.String() + "\t"}
		// A member takes its place among the exits as it dies. Its children may
		// linger, and the peers that it took along must not be named first.
		place := sync.OnceValues(func() (int64, error) { return n.store.Add(ctx, exitsKey, 1) })
		report := func(e exit) {
			// If the store is out of reach, followOrders finds that out too.
			if nth, err := place(); err == nil {
				_ = n.store.Set(ctx, exitKey(nth), []byte(toJSON(e)))
			}
		}
		p, err := process.Start(process.Command{
			Args: n.command, Env: s.environ(m), Stdout: out, Stderr: errOut, Grace: n.Grace,
			Exited: func() { _, _ = place() },
		})
		if err != nil {
			report(exit{Rank: m.Rank, Code: statusNotStarted, Error: "could not be started: " + err.Error()})
			break
		}
		started = append(started, p)
		running.Go(func() {
			ended, err := p.Wait(ctx)
			out.flush()
			errOut.flush()
			e := exit{Rank: m.Rank, Code: ended.Code, Signal: ended.Signal, OutOfMemory: kills.OfJob() && kills.Count() > killsBefore}
			if err != nil {
				e = exit{Rank: m.Rank, Code: statusBroken, Error: "was cut off: " + err.Error()}
			}
			report(e)
		})
	}
	return started, nil
}

// agreeOnPorts offers the head so many free ports, and returns everyone's. They
// are held until then, so that nodes which share a host cannot find the same.
func (n *node) agreeOnPorts(ctx context.Context, count int) (c cluster, err error) {
	ports := make([]int, count)
	for i := range ports {
		// A member may listen on every address, so the port must be free on all.
		held, err := new(net.ListenConfig).Listen(ctx, "tcp", ":0")
		if err != nil {
			return c, fmt.Errorf("cannot find a free port for each member: %w", err)
		}
		defer held.Close()
		ports[i] = portOf(held)
	}
	if err := n.store.Set(ctx, portsKey(n.index), []byte(toJSON(ports))); err != nil {
		return c, err
	}
	return receive[cluster](ctx, n.store, clusterKey)
}

// followOrders passes the head's signals on, until it is time to stop.
func (n *node) followOrders(ctx context.Context, members []*process.Process) error {
	for nth := 1; ; nth++ {
		sig, err := receive[syscall.Signal](ctx, n.store, orderKey(nth))
		if err != nil {
			return err
		}
		switch sig {
		case 0:
			return errStopped
		case syscall.SIGTSTP:
			process.Suspend()
		case syscall.SIGCONT:
			process.Continue()
		case checkpointSignal():
			notify(members, sig)
		default:
			process.Pass(sig)
		}
	}
}

// notify sends the checkpoint signal, past any wrappers.
func notify(members []*process.Process, sig syscall.Signal) {
	for _, p := range members {
		if doubt := p.Notify(sig); doubt != (process.Relay{}) {
			say("`%s` took the checkpoint signal, and must pass it on to `%s`. If nothing is saved, use exec, or --setup in place of the wrapper.", doubt.From, doubt.To)
		}
	}
}

// receive waits for a key that holds JSON.
func receive[T any](ctx context.Context, store *kv.Client, key string) (value T, err error) {
	text, err := store.Get(ctx, key)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("the key %s is jobfan's own, and a member has overwritten it: %w", key, err)
	}
	return value, nil
}

func portOf(l net.Listener) int {
	address, _ := l.Addr().(*net.TCPAddr)
	return address.Port
}
