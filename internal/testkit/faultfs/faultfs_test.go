package faultfs

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

func TestFaults(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mount")
	f := Mount(t, dir)
	calls := map[Op]func(path string) error{
		Open:  func(path string) error { return os.WriteFile(path+"/new", nil, 0o600) },
		Read:  func(path string) error { _, err := os.ReadFile(path + "/file"); return err },
		Write: func(path string) error { return os.WriteFile(path+"/other", []byte("x"), 0o600) },
		List:  func(path string) error { _, err := os.ReadDir(path); return err },
		Name:  func(path string) error { return os.Mkdir(path+"/sub", 0o700) },
		Sync:  func(path string) error { return os.WriteFile(path+"/lost", []byte("x"), 0o600) },
	}
	for _, name := range []string{"bad", "good"} {
		if err := errors.Join(os.Mkdir(dir+"/"+name, 0o700), os.WriteFile(dir+"/"+name+"/file", []byte("x"), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for op, call := range calls {
		f.Set(Fault{regexp.MustCompile("^bad"), []Op{op}, syscall.EDQUOT})
		if bad, good := call(dir+"/bad"), call(dir+"/good"); !errors.Is(bad, syscall.EDQUOT) || good != nil || f.Struck() == 0 {
			t.Errorf("%s: got %v where it should strike, and %v elsewhere", op, bad, good)
		}
	}
	f.Set(Fault{})
	if data, err := os.ReadFile(dir + "/bad/lost"); len(data) > 0 || err != nil {
		t.Errorf("a lost write reads as %q, %v", data, err)
	}
}
