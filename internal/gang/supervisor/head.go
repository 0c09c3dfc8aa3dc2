package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jobfan/jobfan/internal/engine"
	"github.com/jobfan/jobfan/internal/gang/kv"
	"github.com/jobfan/jobfan/internal/gang/roster"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/sys/process"
	"github.com/jobfan/jobfan/internal/sys/reexec"
)

// The exit statuses that are not a member's own. They are a shell's, where it has one.
const (
	statusBroken     = 3
	statusNotStarted = 127
	statusSignal     = 128 // plus the signal's number
)

// A head leads one attempt at a gang.
type head struct {
	attempt
	nodes   []engine.Node // its own first
	members []roster.Member
	server  *kv.Store
	store   *kv.Client
	orders  int // sent so far

	exits chan exit
	// faults holds what went wrong with a supervisor. Only the first counts.
	faults chan verdict
	// supervisors ends when every node's has, and abandon ends one by force.
	supervisors sync.WaitGroup
	abandon     []context.CancelFunc
}

// A verdict is how a gang ends: its exit status, and any words for it.
type verdict struct {
	status int
	why    string
}

// leadGang is the main function of a gang's task.
func leadGang(args []string) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	checkpoint := checkpointSignal()
	if checkpoint != 0 {
		signal.Notify(signals, checkpoint)
	}
	a, err := attemptOf(slices.Concat([]string{reexec.Self(), reexec.Argument(roster.HeadRole)}, args))
	if err != nil {
		return err
	}
	if !a.OwnJob { // Slurm suspends all of a job by itself
		signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	}
	if a.OwnJob {
		syscall.CloseOnExec(usageDescriptor)
	}
	v, err := lead(a, signals, checkpoint)
	if err != nil {
		return err
	}
	if v.why != "" {
		say("%s", v.why)
	}
	os.Exit(v.status)
	return nil
}

func lead(a attempt, signals <-chan os.Signal, checkpoint syscall.Signal) (verdict, error) {
	release, err := process.Guard()
	if err != nil {
		return verdict{}, err
	}
	defer release()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	h := &head{attempt: a, exits: make(chan exit, a.Size()), faults: make(chan verdict, 1)}
	if h.nodes, err = findNodes(ctx, a); err != nil {
		return verdict{}, err
	}
	h.members = a.Members(len(h.nodes))
	if err := h.serveStore(ctx); err != nil {
		return verdict{}, err
	}
	h.startSupervisors(ctx)
	go func() { h.fault(h.relay(ctx)) }()

	v := h.judge(ctx, signals, checkpoint)
	if v.why != "" { // it comes again as the last line, which can take the whole grace
		defer time.AfterFunc(time.Second, func() { say("%s; stopping the others", v.why) }).Stop()
	}
	h.stopSupervisors(ctx)
	h.passOnUsage(ctx)
	return v, nil
}

// usageDescriptor is a pipe to the runner, in a gang that has a job of its own.
const usageDescriptor = 3

// passOnUsage tells the runner, which measures only this node, what the others have used.
func (h *head) passOnUsage(ctx context.Context) {
	if len(h.nodes) == 1 {
		return
	}
	ctx, cancel := clock.WithTimeout(ctx, time.Second, nil)
	defer cancel()
	var all process.Usage
	for node := 1; node < len(h.nodes); node++ {
		used, err := receive[process.Usage](ctx, h.store, usageKey(node))
		used.Partial = used.Partial || err != nil
		all = all.Beside(used)
	}
	_, _ = syscall.Write(usageDescriptor, []byte(toJSON(all))) // without it, the runner knows that its figures are partial
}

// serveStore serves until this process ends. It puts the address and the token
// in the environment, which is the only way that the token travels.
func (h *head) serveStore(ctx context.Context) error {
	host := h.nodes[0].Address
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(listenAddress(ctx, host), "0"))
	if err != nil {
		return fmt.Errorf("cannot serve the gang's store: %w", err)
	}
	address := net.JoinHostPort(host, strconv.Itoa(portOf(listener)))
	opts := kv.Options{
		Token: rand.Text(), Workers: h.Workers(), HeartbeatTimeout: h.HeartbeatTimeout,
		Warn: func(message string) { say("warning: %s", message) },
	}
	for _, m := range h.members {
		opts.Members = append(opts.Members, kv.Member{Role: m.Role, RoleIndex: m.Index})
	}
	h.server, h.store = kv.NewStore(opts), kv.NewClient(address, opts.Token, kv.NoRank)
	go func() { h.fault((&http.Server{Handler: h.server, ReadHeaderTimeout: time.Minute}).Serve(listener)) }()
	return errors.Join(os.Setenv(kv.AddressVariable, address), os.Setenv(kv.TokenVariable, opts.Token))
}

// relay tells the nodes of each other's ports, and then reads their exits in order.
func (h *head) relay(ctx context.Context) error {
	var c cluster
	for i, node := range h.nodes {
		ports, err := receive[[]int](ctx, h.store, portsKey(i))
		if err != nil {
			return err
		}
		c.Hosts, c.Ports = append(c.Hosts, node.Address), append(c.Ports, ports...)
	}
	if err := h.store.Set(ctx, clusterKey, []byte(toJSON(c))); err != nil {
		return err
	}
	for nth := range int64(len(h.members)) {
		e, err := receive[exit](ctx, h.store, exitKey(nth+1))
		if err != nil {
			return err
		}
		h.exits <- e
	}
	return nil
}

// fault ends the gang for an error of jobfan's own. A death is not one.
func (h *head) fault(err error) {
	if _, dead := errors.AsType[*kv.DeadError](err); err != nil && !dead {
		h.offer(verdict{statusBroken, err.Error()})
	}
}

func (h *head) offer(v verdict) {
	select {
	case h.faults <- v:
	default:
	}
}

// judge waits until the gang is over, and says how.
func (h *head) judge(ctx context.Context, signals <-chan os.Signal, checkpoint syscall.Signal) verdict {
	awaited := 0
	for _, m := range h.members {
		if slices.Contains(h.Until, m.Role) {
			awaited++
		}
	}
	saving := false
	for awaited > 0 {
		select {
		case e := <-h.exits:
			m := h.members[e.Rank]
			if status, how := e.describe(); status != 0 && !saving {
				if e.OutOfMemory {
					how += roster.OutOfMemory
				}
				h.server.Kill(m.Rank, how)
				return verdict{status, h.name(m) + " " + how}
			}
			h.server.Leave(m.Rank)
			if slices.Contains(h.Until, m.Role) {
				awaited--
			}
		case received := <-signals:
			switch sig, _ := received.(syscall.Signal); {
			case sig == checkpoint:
				if !saving {
					saving = true
					h.order(ctx, sig)
				}
			case passedOn(sig):
				h.order(ctx, sig)
			case sig == syscall.SIGTSTP, sig == syscall.SIGCONT:
				// Only the members stop. The supervisors must be awake to end them if jobfan dies meanwhile.
				h.server.Suspend(sig == syscall.SIGTSTP)
				h.order(ctx, sig)
			default:
				return verdict{status: statusSignal + int(sig)}
			}
		case <-h.server.Dead():
			// In a job this status leaves the cause to Slurm, and a retry gets new nodes.
			m := h.members[h.server.Death().Rank]
			return verdict{statusSignal + int(syscall.SIGTERM), fmt.Sprintf("%s has not answered for %v", h.name(m), h.HeartbeatTimeout)}
		case v := <-h.faults:
			return v
		}
	}
	if saving { // the members have exited to be continued, which is no success
		return verdict{status: statusSignal + int(checkpoint)}
	}
	return verdict{}
}

func (h *head) name(m roster.Member) string {
	return fmt.Sprintf("%v (rank %d) on %s", m, m.Rank, h.nodes[m.Node].Name)
}

// order sends every node a signal for its members, or 0 to stop them.
func (h *head) order(ctx context.Context, sig syscall.Signal) {
	h.orders++
	h.fault(h.store.Set(ctx, orderKey(h.orders), []byte(toJSON(sig))))
}

// describe returns the status as a shell gives it, and completes a sentence about the process.
func (e exit) describe() (status int, how string) {
	switch {
	case e.Error != "":
		return e.Code, e.Error
	case e.Signal != 0:
		return statusSignal + int(e.Signal), "was killed by " + unix.SignalName(e.Signal)
	}
	return e.Code, "exited with status " + strconv.Itoa(e.Code)
}
