//go:build linux

package chaos

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

var (
	localRounds = flag.Int("local", len(localFaults), "number of rounds on this machine")
	slurmRounds = flag.Int("slurm", len(slurmFaults), "number of rounds on Slurm")
	firstSeed   = flag.Int("seed", 0, "seed of the first round of each kind")
	only        = flag.String("fault", "", "make only the rounds whose fault's name starts with this")

	binary string
)

// atOnce is how many rounds run together. They mostly wait, so it does not follow the CPUs.
const atOnce = 4

// privateClusters is how many a long run of the suite starts, for the faults that stop daemons.
const privateClusters = 4

// A fault strikes a round's run, and returns once it has been cured.
type fault struct {
	name   string
	strike func(*round)
	// private is for a fault that stops daemons or nodes, and so has a cluster to itself.
	private bool
}

func TestMain(m *testing.M) {
	// Children would inherit the signals that nohup or a shell's & has us ignore.
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	dir, err := os.MkdirTemp("", "jobfan-chaos-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil { // some rounds are an ordinary user's
		panic(err)
	}
	binary = filepath.Join(dir, "jobfan")
	if out, err := exec.Command("go", "build", "-race=false", "-o", binary, "../../..").CombinedOutput(); err != nil {
		os.RemoveAll(dir)
		fmt.Fprintf(os.Stderr, "cannot build jobfan: %v\n%s", err, out)
		os.Exit(1)
	}
	m.Run()
}

func TestLocal(t *testing.T) {
	t.Parallel()
	var rounds sync.WaitGroup
	room := make(chan struct{}, atOnce)
	for seed := *firstSeed; seed < *firstSeed+*localRounds; seed++ {
		if !strings.HasPrefix(localFaults[seed%len(localFaults)].name, *only) {
			continue
		}
		room <- struct{}{}
		rounds.Go(func() {
			defer func() { <-room }()
			play(t, localFaults[seed%len(localFaults)], seed, nil)
		})
	}
	rounds.Wait()
}

func TestSlurm(t *testing.T) {
	if *slurmRounds == 0 {
		return
	}
	t.Parallel()
	shared := slurmtest.Shared(t)
	var onShared, onPrivate []int
	for seed := *firstSeed; seed < *firstSeed+*slurmRounds; seed++ {
		switch f := slurmFaults[seed%len(slurmFaults)]; {
		case !strings.HasPrefix(f.name, *only):
		case f.private:
			onPrivate = append(onPrivate, seed)
		default:
			onShared = append(onShared, seed)
		}
	}
	var rounds sync.WaitGroup
	defer rounds.Wait()
	room := make(chan struct{}, atOnce-1)
	for _, seed := range onShared {
		rounds.Go(func() {
			room <- struct{}{}
			defer func() { <-room }()
			play(t, slurmFaults[seed%len(slurmFaults)], seed, shared)
		})
	}
	site, err := filepath.Abs("testdata/site")
	if err != nil {
		t.Fatal(err)
	}
	seeds := make(chan int, len(onPrivate))
	for _, seed := range onPrivate {
		seeds <- seed
	}
	close(seeds)
	for range min(privateClusters, (len(onPrivate)+2)/3) {
		private := slurmtest.Private(t, "SITE="+site)
		rounds.Go(func() {
			for seed := range seeds {
				play(t, slurmFaults[seed%len(slurmFaults)], seed, private)
			}
		})
	}
}

// play makes one round. With no cluster it is a local one.
func play(t *testing.T, f fault, seed int, cluster *slurmtest.Cluster) {
	t.Run(fmt.Sprintf("%s/%d", f.name, seed), func(t *testing.T) {
		r := newRound(t, seed, cluster)
		f.strike(r)
		r.check(r.recover())
	})
}
