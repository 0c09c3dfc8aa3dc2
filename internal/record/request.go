package record

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// A request travels between processes as a file in the run's directory, and is
// answered in the journal. That works across hosts and needs no port. It is
// addressed to one coordinator, and no other takes it up: so once that one is
// gone, its journal says for good whether the request was applied.

const requestPrefix = "request."

// A Verb is a kind of request.
type Verb string

// The verbs. The first three are for the run or a stage, and the others for tasks.
const (
	Set     Verb = "set"
	Pause   Verb = "pause"
	Unpause Verb = "unpause"
	Cancel  Verb = "cancel"
	Drop    Verb = "drop"
	Retry   Verb = "retry"
)

// A Request asks a coordinator to change its run.
type Request struct {
	// ID is unique, and stays the same if the request is sent to another coordinator.
	ID   string `json:"id"`
	Verb Verb   `json:"verb"`
	// Stage limits it to one stage of a pipeline.
	Stage string `json:"stage,omitempty"`
	// Tasks may be empty for a Retry, which then means all that have failed.
	Tasks    TaskSet  `json:"tasks,omitempty"`
	Settings Settings `json:"settings,omitzero"`
}

// An Answer says what came of a request.
type Answer struct {
	Request string `json:"request"`
	// Text says what changed, or with Refused why nothing did.
	Text    string `json:"text"`
	Refused bool   `json:"refused,omitempty"`
	// Tasks are those that it changed, by stage; outside a pipeline that is "".
	Tasks map[string]TaskSet `json:"tasks,omitempty"`
}

func requestsTo(coordinator int) string { return requestPrefix + strconv.Itoa(coordinator) + "." }

// A Sent is a request on its way.
type Sent struct {
	run     *Run
	id      string
	file    string
	journal string
	read    position
}

// Send gives a request to the coordinator that a status shows.
func (r *Run) Send(to *Status, request Request) (*Sent, error) {
	journal := coordinatorName(to.Coordinator.Number)
	s := &Sent{r, request.ID, r.path(requestsTo(to.Coordinator.Number) + request.ID), journal, to.state.Read[journal]}
	s.read.Closed = false
	return s, writeError(r.Path, replaceJSON(s.file, &request))
}

// Answer returns nil while there is none.
func (s *Sent) Answer() (answer *Answer, err error) {
	s.read, err = s.run.readJournal(s.journal, s.read, new(skimmer).decode, func(e Entry) {
		if e.Answer != nil && e.Answer.Request == s.id {
			answer = e.Answer
		}
	})
	return answer, err
}

// Remove takes the request back, unless its coordinator has read it already.
func (s *Sent) Remove() { _ = os.Remove(s.file) }

// HasRequests returns a channel that is ready now and then while requests wait.
func (l *Lead) HasRequests() <-chan struct{} { return l.hasRequests }

// Requests returns the requests that wait for an answer, in the order of their
// ids. A file that cannot be read yet is passed over.
func (l *Lead) Requests() (requests []Request) {
	files, _ := names(l.Path)
	slices.Sort(files)
	for _, file := range files {
		var r Request
		if id, ok := strings.CutPrefix(file, requestsTo(l.Number)); ok && readJSON(l.path(file), &r) == nil && r.ID == id {
			r.Tasks = TaskSet{}.Union(r.Tasks)
			requests = append(requests, r)
		}
	}
	return requests
}

// Answer records the answer to a request, and removes its file.
func (l *Lead) Answer(a Answer) error {
	if err := l.Append(Entry{Answer: &a}); err != nil {
		return err
	}
	_ = os.Remove(l.path(requestsTo(l.Number) + a.Request)) // its sender removes it too
	return l.Sync()
}
