// Jobfan runs many tasks on this machine or on a Slurm cluster with one command
// line. docs/cli.md is its manual.
package main

import (
	"os"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/cli"
	_ "github.com/jobfan/jobfan/local"
	_ "github.com/jobfan/jobfan/slurm"
)

func main() {
	executor.Main()
	os.Exit(cli.Main(os.Args))
}
