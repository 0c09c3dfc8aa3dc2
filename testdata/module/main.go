// This program stands outside jobfan's module, and so can use only its public API.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/jobfan/jobfan/executor"
	_ "github.com/jobfan/jobfan/local"
	_ "github.com/jobfan/jobfan/slurm"
)

// version is set at build time, to show which build a task ran in.
var version = "first"

var scale = executor.Define("scale", func(_ context.Context, p executor.Pair[int, int]) (string, error) {
	return fmt.Sprint(version, ":", p.First*p.Rest), nil
})

func main() {
	if os.Getenv("FORGET_MAIN") == "" {
		executor.Main()
	}
	var cfg executor.Config
	cfg.RegisterFlags(flag.CommandLine)
	flag.Parse()

	ctx := context.Background()
	ex, err := executor.New(ctx, cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer ex.Close()
	results, err := executor.Bind(scale, 10).Map(ctx, ex, []int{1, 2, 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results)
}
