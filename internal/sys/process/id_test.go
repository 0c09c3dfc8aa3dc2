package process

import (
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestID(t *testing.T) {
	for name, test := range map[string]struct {
		change      func(*ID)
		here, alive bool
	}{
		"this process":    {func(*ID) {}, true, true},
		"a reused pid":    {func(id *ID) { id.Start-- }, true, false},
		"an earlier boot": {func(id *ID) { id.Boot = "0" + id.Boot }, true, false},
		"a container":     {func(id *ID) { id.Boot += "0" }, false, false},
		"another host":    {func(id *ID) { id.Host += "2" }, false, false},
		"no pid":          {func(id *ID) { id.PID = 0 }, true, false},
		"nothing":         {func(id *ID) { *id = ID{} }, false, false},
	} {
		var id ID
		stored, _ := json.Marshal(Self())
		if err := json.Unmarshal(stored, &id); err != nil {
			t.Fatal(err)
		}
		test.change(&id)
		if err := id.Signal(0); id.Here() != test.here || id.Alive() != test.alive || (err == nil) != test.alive {
			t.Errorf("%s: here %v, alive %v, signal %v", name, id.Here(), id.Alive(), err)
		}
	}
}

func TestZombieIsDead(t *testing.T) {
	// Its name imitates the fields that follow it in /proc.
	file := writeFile(t, t.TempDir(), "a) Z 1 (b", "#!/bin/sh\nkill -STOP $$\n", 0o755)
	p, err := Start(Command{Args: []string{file}})
	if err != nil {
		t.Fatal(err)
	}
	id := idOf(p.pid)
	if err := id.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitExit(p.pid)
	if err := id.Signal(syscall.SIGKILL); id.Alive() || !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("alive %v, signal %v", id.Alive(), err)
	}
	if exit, err := p.Wait(t.Context()); err != nil || exit.Signal != syscall.SIGKILL {
		t.Errorf("got %+v, %v", exit, err)
	}
}
