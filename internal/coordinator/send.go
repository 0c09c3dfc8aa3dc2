package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/jobfan/jobfan/internal/record"
	"github.com/jobfan/jobfan/internal/sys/clock"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// An IdleError says that a request found no coordinator to apply it.
type IdleError struct {
	Status *record.Status
	// Retry is set if the request is a retry that Open can make, as Spec.Retry. Text then says what that will do.
	Retry *record.Request
	Text  string
}

func (e *IdleError) Error() string {
	if e.Status.Ended() {
		return "the run has ended"
	}
	return "the run has no coordinator"
}

// Is makes it a usage error.
func (e *IdleError) Is(target error) bool { return target == usage.Err }

// newRequestID returns an id that sorts after those of earlier requests.
func newRequestID() string { return fmt.Sprintf("%016x-%s", time.Now().UnixMicro(), rand.Text()[:10]) }

// Send has the run's coordinator, on any host, apply a request, and returns once
// that is done. If the coordinator goes meanwhile, the request is sent to its
// successor, unless the record shows that it had been applied. A usage error
// says that nothing has changed.
//
// If it was applied, and no successor brings it to the run's jobs, Send starts
// one as Await does. That takes the jobfan command, so others pass false for canLead.
func Send(ctx context.Context, run *record.Run, request record.Request, canLead bool) (Reply, error) {
	return send(ctx, &statusPoller{run: run}, request, canLead)
}

// SendOffline is Send for a caller that makes no call to Slurm, and starts no coordinator.
func SendOffline(ctx context.Context, run *record.Run, request record.Request) (Reply, error) {
	return send(ctx, &statusPoller{run: run, offline: true}, request, false)
}

func send(ctx context.Context, poller *statusPoller, request record.Request, canLead bool) (Reply, error) {
	run := poller.run
	request.ID = newRequestID()
	slow := time.AfterFunc(2*time.Second, func() {
		zerolog.Ctx(ctx).Log().Msg("waiting for the run's coordinator to apply the request; Ctrl-C takes it back, unless it has begun to")
	})
	defer slow.Stop()
	defer Onlooker{Run: run, Errand: "to apply the request"}.Watch(ctx)()
	for began, sent := time.Now(), false; ; {
		status, err := poller.status(ctx)
		if err != nil {
			return Reply{}, err
		}
		applied := sent && wasApplied(run, status, request)
		switch c := status.Coordinator; {
		case applied && (!status.HasJobs() || status.Ended()):
			return Reply{Text: appliedBefore}, nil
		case applied && !status.Led(): // it is in the record, but only a coordinator can bring it to the jobs
			if !canLead || revive(ctx, run, status) != nil {
				return Reply{Text: appliedBefore + "\nthe run's jobs may not follow it until the run has a coordinator again"}, nil
			}
			canLead = false
		case !status.Led():
			reply, err := sendToIdle(ctx, run, status, request)
			if _, overtaken := errors.AsType[*record.LedError](err); !overtaken {
				return reply, err
			}
		case !c.MayLive() || status.Ended() || c.Process.PID == 0: // it is yet to begin, or on its way out
		case !c.Steerable:
			return Reply{}, usage.Errorf("the run is led by an older jobfan, %s, which takes no requests: to steer it, cancel it and resume it", c)
		default:
			sent = true
			if reply, answered, err := exchange(ctx, poller, status, request); answered || err != nil {
				return reply, err
			}
			continue
		}
		if err := clock.Sleep(ctx, clock.Pause(began, time.Second)); err != nil {
			return Reply{}, err
		}
	}
}

// exchange sends a request to one coordinator, and waits until that has answered or is gone.
func exchange(ctx context.Context, poller *statusPoller, to *record.Status, request record.Request) (reply Reply, answered bool, err error) {
	sent, err := poller.run.Send(to, request)
	if err != nil {
		return reply, false, err
	}
	defer sent.Remove()
	last, lastAt := to.Coordinator, time.Now()
	for began := time.Now(); ; {
		if err := clock.Sleep(ctx, clock.Pause(began, time.Second)); err != nil {
			return reply, false, err
		}
		// In this order, a coordinator that is seen as gone has no answer left unread.
		status, err := poller.status(ctx)
		if err != nil {
			return reply, false, err
		}
		switch answer, err := sent.Answer(); {
		case err != nil:
			return reply, false, err
		case answer != nil && answer.Refused:
			return reply, true, usage.Errorf("%s", answer.Text)
		case answer != nil:
			return Reply{Text: answer.Text, Tasks: answer.Tasks}, true, nil
		case status.Coordinator.Number != last.Number || !status.Coordinator.MayLive():
			return reply, false, nil
		case status.Coordinator != last:
			last, lastAt = status.Coordinator, time.Now()
		case last.Unchecked && time.Since(lastAt) > record.VisibilityLag:
			status.Coordinator.Unchecked = false
			return reply, false, &IdleError{Status: status}
		}
	}
}

// wasApplied reports whether the record shows a request's effect. A retry in several stages may
// have reached only some, so it is sent again, and those stages pass it over.
func wasApplied(run *record.Run, status *record.Status, request record.Request) bool {
	if status.Applied(request.ID) {
		return true
	}
	return len(request.Tasks) > 0 && slices.ContainsFunc(run.StageRuns(), func(stage *record.Run) bool {
		own, err := stage.Status()
		return err == nil && own.Applied(request.ID)
	})
}

// sendToIdle does what can be done of a request with no coordinator: it checks it, and drops tasks.
func sendToIdle(ctx context.Context, run *record.Run, status *record.Status, request record.Request) (Reply, error) {
	idle := &IdleError{Status: status}
	if status.HasJobs() || (request.Verb != record.Retry && len(request.Tasks) == 0) {
		return Reply{}, idle
	}
	changed, reply, err := selectInRun(run, request)
	switch {
	case err != nil:
		return Reply{}, err
	case request.Verb == record.Cancel:
		return Reply{}, idle
	case len(changed) == 0:
		return reply, nil
	case request.Verb == record.Retry:
		if NeedsProgram(run, status) == nil {
			idle.Retry, idle.Text = &request, reply.Text
		}
		return Reply{}, idle
	}
	lead, err := leadOf(ctx, run, "")
	if err != nil {
		return Reply{}, err
	}
	reply, err = changeResting(ctx, lead, request)
	return reply, errors.Join(err, lead.Restore())
}
