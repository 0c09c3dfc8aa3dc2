package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/jobfan/jobfan/internal/testkit/apptainertest"
	"github.com/jobfan/jobfan/internal/testkit/slurmtest"
)

// useImage is the scripts' command image. From then on, apptainer is in $WORK/.apptainer, which is on
// the PATH, and jobfan runs as an ordinary user, who owns the files that the script has so far.
func useImage(ts *testscript.TestScript, args []string) {
	t, work := ts.Value(faulty{}).(*faulty).t, ts.Getenv("WORK")
	bin := filepath.Join(work, ".apptainer")
	ts.Check(os.Mkdir(bin, 0o755))
	ts.Check(os.Symlink(apptainertest.Program(t), filepath.Join(bin, "apptainer")))
	ts.Setenv("PATH", bin+":"+ts.Getenv("PATH"))
	ts.Setenv("APPTAINER_NO_MOUNT", "tmp,home,cwd") // or it would show all of $WORK, unasked
	apptainertest.MakeImage(t, ts.MkAbs(args[0]))

	jobfanDir, _, _ := strings.Cut(os.Getenv("PATH"), ":")
	for _, pair := range slurmtest.AdmitUser(t, work, jobfanDir) {
		key, value, _ := strings.Cut(pair, "=")
		ts.Setenv(key, value)
	}
}
