package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyACompleteFileTakesThePlace(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	for _, step := range []struct {
		text, want string
		fault      error
	}{
		{"first", "first", nil},
		{"torn", "first", errors.New("the disk is full")},
		{"second", "second", nil},
	} {
		err := Write(path, 0o600, func(f *os.File) error {
			_, err := f.WriteString(step.text)
			return errors.Join(err, step.fault)
		})
		if got, _ := os.ReadFile(path); !errors.Is(err, step.fault) || string(got) != step.want {
			t.Errorf("writing %q left %q, with the error %v", step.text, got, err)
		}
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
			t.Errorf("after %q the file is %v, %v", step.text, info, err)
		}
		if files, _ := os.ReadDir(dir); len(files) != 1 {
			t.Errorf("after %q the directory holds %v", step.text, files)
		}
	}
}
