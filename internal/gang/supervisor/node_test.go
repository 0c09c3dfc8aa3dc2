package supervisor

import (
	"errors"
	"net"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/jobfan/jobfan/internal/gang/kv"
	"github.com/jobfan/jobfan/internal/gang/roster"
)

func TestAHeadThatHangsForGoodIsKilled(t *testing.T) {
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer mute.Close()
	head := exec.CommandContext(t.Context(), "sleep", "30")
	if err := head.Start(); err != nil {
		t.Fatal(err)
	}
	gang := roster.Gang{Roles: []roster.Role{{Name: "worker", Count: 1}}, HeartbeatTimeout: time.Millisecond}
	n := &node{
		attempt: attempt{Gang: gang, Terms: roster.Terms{Grace: time.Hour}}, members: gang.Members(1),
		store: kv.NewClient(mute.Addr().String(), "token", kv.NoRank), head: head.Process,
	}
	if err := n.run(t.Context()); !errors.Is(err, errHeadSilent) {
		t.Errorf("the supervisor ended with %v", err)
	}
	err = head.Wait()
	if head.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Errorf("the head ended with %v", err)
	}
}
