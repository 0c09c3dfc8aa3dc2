package coordinator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/resource"
	"github.com/jobfan/jobfan/internal/runner"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// This file checks and describes the requests that change settings.

// maxProbes bounds the sizes that one request asks a cluster about, to spare it.
const maxProbes = 8

func isTemplate(value string) bool { return strings.Contains(value, "{") }

func (c *Coordinator) set(ctx context.Context, request record.Request, stages []*stage) (Reply, error) {
	changes := request.Settings
	for key, value := range changes.Resources {
		if isTemplate(value) {
			return Reply{}, usage.Errorf("set cannot fill in %s=%s: give one value for all tasks that have not started", key, value)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	steering := c.steering.Set(request.Stage, changes)
	var guests []string
	if s := stages[0]; request.Stage != "" && s.lane != nil {
		for m := range s.withGuests() {
			if m != s {
				steering, guests = steering.Set(m.Name, changes), append(guests, m.Name)
			}
		}
	}
	probed := map[string]bool{} // many stages may be alike
	for _, s := range stages {
		controls, err := s.controls(steering)
		cfg := controls.Config
		if key := fmt.Sprint(cfg.Strategy, cfg.Jobs, cfg.Pack, cfg.Resources); err == nil && s.strategy.Probe != nil && !probed[key] && !c.hasSucceeded(s) {
			probed[key], err = true, s.strategy.Probe(ctx, cfg, changes)
		}
		if err == nil {
			err = c.probeTasks(ctx, s, controls, changes)
		}
		if err != nil && c.lead != nil && c.lead.Job != "" && !s.onCluster() {
			err = fmt.Errorf("%w\nlocal tasks run in the coordinator's job %s: for a larger one, cancel the run and resume it with --coordinator-resources", err, c.lead.Job)
		}
		if err != nil && len(stages) > 1 {
			return Reply{}, fmt.Errorf("in the stage %s: %w\nto change one stage alone, add --stage NAME", s.Name, err)
		} else if err != nil {
			return Reply{}, err
		}
	}
	text := describeSettings(request, stages)
	if len(guests) > 0 {
		text += "\nso do those of the stages that share its jobs: " + strings.Join(guests, ", ")
	}
	return c.steer(request, steering, text)
}

func (c *Coordinator) hasSucceeded(s *stage) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !s.unsuccessful()
}

// probeTasks returns a usage error if new resources do not go with those that a
// waiting task has filled in for itself, as from a table.
func (c *Coordinator) probeTasks(ctx context.Context, s *stage, controls runner.Controls, changes record.Settings) error {
	c.mu.Lock()
	lead := s.lead
	c.mu.Unlock()
	if lead == nil || s.strategy.Cluster == nil || len(changes.Resources) == 0 ||
		!slices.ContainsFunc(slices.Collect(maps.Values(controls.Config.Resources)), isTemplate) {
		return nil
	}
	history, err := lead.History()
	if err != nil {
		return err
	}
	var probes errgroup.Group
	reader, seen := history.Reader(), map[string]bool{}
	for standing := range history.Tasks() {
		if standing.State != record.Pending {
			continue
		}
		t, err := reader.Task(standing.Task)
		if err != nil {
			probes.Go(func() error { return err })
			break
		}
		cfg := controls.Config
		cfg.Resources = resource.Merge(resource.Merge(cfg.Resources, t.Resources), controls.Resized)
		key := fmt.Sprint(cfg.Resources)
		if seen[key] {
			continue
		}
		probes.Go(func() error {
			if err := s.strategy.Probe(ctx, cfg, changes); err != nil {
				return fmt.Errorf("with the resources of task %d: %w", t.ID, err)
			}
			return nil
		})
		if seen[key] = true; len(seen) == maxProbes {
			break
		}
	}
	return probes.Wait()
}

func describeSettings(request record.Request, stages []*stage) string {
	changes := request.Settings
	text := "tasks that have not started now get " + changes.String()
	if request.Stage != "" {
		text = "stage " + request.Stage + ": " + text
	}
	mindsMemory := func(s *stage) bool { return !s.onCluster() && s.Config.Jobs == 0 && s.Config.Resources["mem"] != "" }
	if changes.Jobs != nil && slices.ContainsFunc(stages, mindsMemory) {
		text += "\nas the run began with no --jobs, no more start than fit this machine's memory"
	}
	if len(changes.Resources) > 0 && resource.Set(changes.Resources).Share() == (resource.Share{}) &&
		!slices.ContainsFunc(stages, func(s *stage) bool { return s.onCluster() }) {
		text += "\non this machine, only cpus-per-task, mem and gpus have an effect"
	}
	return text
}
