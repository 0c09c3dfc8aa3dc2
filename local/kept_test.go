package local_test

import (
	"errors"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/testkit/faultfs"
)

func TestOutputThatIsLostWithNoRecordIsNoSuccess(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "tmp")
	disk := faultfs.Mount(t, dir)
	t.Setenv("TMPDIR", dir)
	disk.Set(faultfs.Fault{Path: regexp.MustCompile(""), Ops: []faultfs.Op{faultfs.Sync}, Errno: syscall.EDQUOT})
	ex := open(t, executor.Config{})
	futures, err := ex.Submit(t.Context(), executor.Command("echo", "lost"))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := futures[0].Wait(t.Context()); !errors.Is(err, syscall.EDQUOT) || !errors.Is(ex.Close(), syscall.EDQUOT) {
		t.Errorf("the task ended with %v, and Close with %v", err, ex.Close())
	}
}
