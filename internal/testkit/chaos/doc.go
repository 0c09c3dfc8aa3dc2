// Package chaos holds only tests. They build jobfan, strike a run with a fault
// at a moment that a seed picks, run the same command again, and compare the
// record with a witness file that the tasks write themselves.
//
// go test makes each fault once, and scripts/chaos.sh makes many rounds.
// docs/reliability.md lists the promises and the faults.
package chaos
