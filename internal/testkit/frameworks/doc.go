// Package frameworks tests jobfan with real machine-learning frameworks. Run it
// with scripts/frameworks.sh, which installs them and shuts the network out. A
// plain go test skips it.
//
// A test is a testscript file in testdata/FRAMEWORK. It has jobfan on its PATH,
// the framework's interpreter in $PYTHON, the repository's testdata in
// $TESTDATA, and a Slurm cluster.
package frameworks
