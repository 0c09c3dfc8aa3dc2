package timing_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/timing"
)

func Example() {
	timing.Start("nap")
	time.Sleep(10 * time.Millisecond)
	elapsed, err := timing.Stop("nap")
	fmt.Println(elapsed >= 10*time.Millisecond, err)
	// Output: true <nil>
}

func ExampleStop_notStarted() {
	_, err := timing.Stop("load")
	fmt.Println(err)
	// Output: timer "load" is not running: call timing.Start with that name first
}

func ExampleSetLogger() {
	timing.SetLogger(zerolog.New(os.Stdout).Level(zerolog.DebugLevel))
	timing.Start("load")

	timing.SetLogger(zerolog.Nop()) // or Stop would log, say, "load took 0.00001234s"
	if _, err := timing.Stop("load"); err != nil {
		fmt.Println(err)
	}
	// Output: {"level":"debug","message":"load started"}
}

func ExampleBegin() {
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			defer timing.Begin(context.Background(), "download").Stop()
			time.Sleep(10 * time.Millisecond)
		})
	}
	wg.Wait()

	for _, s := range timing.Summaries() {
		if s.Name == "download" {
			fmt.Println(s.Name, s.Count, s.Median >= 10*time.Millisecond)
		}
	}
	// Output: download 3 true
}

func ExampleSummaries() {
	for range 4 {
		timing.Start("step")
		time.Sleep(time.Millisecond)
		if _, err := timing.Stop("step"); err != nil {
			log.Fatal(err)
		}
	}
	for _, s := range timing.Summaries() {
		if s.Name == "step" {
			fmt.Println(s.Count, s.Total >= 4*time.Millisecond)
		}
	}
	// Output: 4 true
}

func ExampleEvery() {
	ticks := make(chan struct{}, 1)
	r := timing.Every(10*time.Millisecond, func() {
		select {
		case ticks <- struct{}{}:
		default:
		}
	})
	for range 3 {
		<-ticks
	}
	fmt.Println(r.Stop() >= 30*time.Millisecond)
	// Output: true
}
