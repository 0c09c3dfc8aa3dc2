// Package record keeps a run on disk: its tasks, every attempt at them, their
// output, and the batches that Slurm jobs work from. docs/runs.md describes
// the files.
//
// [Create] or [Open] gives a [Run]. Its coordinator takes the [Lead], a Slurm
// worker opens a [Journal], and anyone may read its [Status] or [History].
//
// Each file has one writer and is appended to or renamed into place, so the
// record needs no locks, works on any shared file system, and stays readable
// wherever a crash cuts it.
package record

import (
	"encoding/json"
	"time"

	"github.com/jobfan/jobfan/executor"
	"github.com/jobfan/jobfan/internal/timers/stats"
)

// The format is raised for a change that older readers would misread, but only in the runs that use it.
const (
	format1 = 1
	// format2 has tasks that declare files, or have containers or blocks, and the options of jobfan parallel.
	format2 = 2
)

// A Task is a numbered task, and the attempt at it that comes next.
type Task struct {
	ID   int      `json:"task"`
	Args []string `json:"args,omitempty"`
	// Func names a function of this program, or with Args one of that warm worker.
	Func string `json:"func,omitempty"`
	// Key, unless it is "", takes the place of Input and Parameters in the task's identity.
	Key string `json:"key,omitempty"`
	// Input is set for a function, and for a request to the warm worker that Args starts.
	Input      json.RawMessage   `json:"input,omitempty"`
	Parameters json.RawMessage   `json:"parameters,omitempty"`
	Env        []string          `json:"env,omitempty"`
	Dir        string            `json:"dir,omitempty"`
	Resources  map[string]string `json:"resources,omitempty"`
	Labels     []string          `json:"labels,omitempty"`
	Label      string            `json:"label,omitempty"`
	Container  string            `json:"container,omitempty"`
	Files      *Files            `json:"files,omitempty"`
	Stdin      *Block            `json:"stdin,omitempty"`

	Try      Try       `json:"-"`
	Briefing *Briefing `json:"-"`
	// Names are those of the Labels, and repeat if there are fewer. TaskReader.Names reads them back.
	Names []string `json:"-"`
}

// A Try numbers an attempt, and carries what the earlier ones led to.
type Try struct {
	Attempt int `json:"attempt"`
	// Retries and Requeues count what was used up of each allowance.
	Retries  int `json:"retries,omitempty"`
	Requeues int `json:"requeues,omitempty"`
	// Alone keeps other tasks out of the job, to learn whose memory it was.
	Alone bool `json:"alone,omitempty"`
	// Grown holds the resources that retries have raised.
	Grown map[string]string `json:"grown,omitempty"`
	// Resized holds those that a request had set when the attempt was given out.
	Resized map[string]string `json:"resized,omitempty"`
	// Found is set once an attempt at a task with Files has begun.
	Found *Found `json:"found,omitempty"`
}

// A State is how far a task or an attempt has come.
type State string

// The states of a task. The last three are also those of an attempt that has ended.
const (
	Pending   State = "pending"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Undecided is the state of an attempt that ended in a Slurm job and awaits
// the coordinator's verdict, which is a second End for the same attempt.
const Undecided State = "undecided"

// Micros is a duration, or a time since 1970, in microseconds.
type Micros int64

// Now reads this host's clock.
func Now() Micros { return Micros(time.Now().UnixMicro()) }

// Duration converts m to a duration.
func (m Micros) Duration() time.Duration { return time.Duration(m) * time.Microsecond }

// Time converts m to a time.
func (m Micros) Time() time.Time { return time.UnixMicro(int64(m)) }

// An Entry is one line of a journal. Exactly one of its keys is set.
type Entry struct {
	// Queue says that a task which had ended is to run again.
	Queue *Attempt `json:"queue,omitempty"`
	Start *Attempt `json:"start,omitempty"`
	// Output is written only for attempts that print and go on running.
	Output *Progress `json:"output,omitempty"`
	// Memory is written now and then for attempts that go on running.
	Memory *Memory `json:"memory,omitempty"`
	// Timers comes before the End of an attempt that stopped any.
	Timers []Timer `json:"timers,omitempty"`
	End    *End    `json:"end,omitempty"`

	Resize     *Resize     `json:"resize,omitempty"`
	List       *Listing    `json:"list,omitempty"`
	Submission *Submission `json:"submission,omitempty"`
	Waiting    *Waiting    `json:"waiting,omitempty"`
	Steering   *Steering   `json:"steering,omitempty"`
	Marks      *Marks      `json:"marks,omitempty"`
	Answer     *Answer     `json:"answer,omitempty"`
	LeadJobs   *LeadJobs   `json:"lead_jobs,omitempty"`
	Enter      *Enter      `json:"enter,omitempty"`
	Overhead   *Overhead   `json:"overhead,omitempty"`
	Claim      *Claim      `json:"claim,omitempty"`
	Close      *Close      `json:"close,omitempty"`

	// Writer names the journal that the entry was read from.
	Writer string `json:"-"`
	offset int64
}

// An Attempt is one try at a task, and where and when it started.
type Attempt struct {
	Task int `json:"task"`
	Try
	At   Micros `json:"at,omitempty"`
	Host string `json:"host,omitempty"`
	Job  string `json:"job,omitempty"`
	Slot int    `json:"slot,omitempty"`
	// Shared says that other tasks ran beside it on its job's memory, and Late
	// that earlier tasks had used some of its job's time.
	Shared bool `json:"shared,omitempty"`
	Late   bool `json:"late,omitempty"`
	// Checkpoint is a fingerprint of the task's checkpoints as it found them.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Resumed says that it found any.
	Resumed bool `json:"resumed,omitempty"`
	// CPUs and Memory are set if they were filled into the task.
	CPUs   int   `json:"cpus,omitempty"`
	Memory int64 `json:"memory,omitempty"`
	// Seen is set for a task with Files.
	Seen *Seen `json:"seen,omitempty"`
}

// An End is the outcome of an attempt.
type End struct {
	Attempt
	State    State          `json:"state"`
	Cause    executor.Cause `json:"cause,omitempty"`
	ExitCode int            `json:"exit_code,omitempty"`
	Signal   int            `json:"signal,omitempty"`
	// Detail is the end of stderr after a failure, or jobfan's own explanation.
	Detail  string `json:"detail,omitempty"`
	Elapsed Micros `json:"elapsed,omitempty"`
	CPU     Micros `json:"cpu,omitempty"`
	// MaxRSS is the peak of its largest process, and PeakMemory that of all together.
	MaxRSS     int64 `json:"max_rss,omitempty"`
	PeakMemory int64 `json:"peak_memory,omitempty"`
	// Partial says that CPU and PeakMemory may lack work that was done out of sight.
	Partial bool `json:"partial,omitempty"`
	Printed
	// Saved says that it wrote a new checkpoint.
	Saved bool `json:"saved,omitempty"`
	// Value is the result of a function or a warm worker. A large one lies in the segment, at ValueAt.
	Value   json.RawMessage `json:"value,omitempty"`
	ValueAt []Extent        `json:"value_at,omitempty"`
	// Columns is a flat object that stands in the results for a Value which only its worker can read.
	Columns json.RawMessage `json:"columns,omitempty"`
	// Metrics are what it has reported.
	Metrics Metrics `json:"metrics,omitempty"`
	// Wrote holds the files of a success. After any other end it holds what is left of
	// them, if the runner had time to look, which Surveyed says.
	Wrote    []File `json:"wrote,omitempty"`
	Surveyed bool   `json:"surveyed,omitempty"`
	// Next is the attempt that follows, if one does.
	Next *Try `json:"next,omitempty"`
}

// Printed locates the output of an attempt in a writer's segment.
type Printed struct {
	Segment string   `json:"segment,omitempty"`
	Stdout  []Extent `json:"stdout,omitempty"`
	Stderr  []Extent `json:"stderr,omitempty"`
}

// An Extent is an offset and a length in bytes.
type Extent [2]int64

// Progress is all that a running attempt has printed so far.
type Progress struct {
	Task    int `json:"task"`
	Attempt int `json:"attempt"`
	Printed
}

// Memory is what a running attempt holds now, in bytes, and the most that it has held.
type Memory struct {
	Task    int   `json:"task"`
	Attempt int   `json:"attempt"`
	Bytes   int64 `json:"bytes"`
	Peak    int64 `json:"peak"`
}

// A Timer sums up the timers of one name that an attempt stopped.
type Timer struct {
	Task      int             `json:"task"`
	Attempt   int             `json:"attempt"`
	Name      Text            `json:"name"`
	Durations stats.Durations `json:"durations"`
	// Spans holds the start, since 1970, and the length of only the first few.
	Spans [][2]Micros `json:"spans,omitempty"`
}

// A Resize replaces the stored resources of a task that was given again with others.
type Resize struct {
	Coordinator int               `json:"coordinator"`
	Task        int               `json:"task"`
	Resources   map[string]string `json:"resources"`
}

// A Listing extends a coordinator's list of tasks, which replaces the list of
// any earlier coordinator.
type Listing struct {
	Coordinator int    `json:"coordinator"`
	Tasks       Ranges `json:"tasks,omitempty"`
	// Complete says that the input ended here.
	Complete bool `json:"complete,omitempty"`
	// Anew says that it replaces the coordinator's own list too.
	Anew bool `json:"anew,omitempty"`
}

// A Submission is one array of Slurm jobs. It is recorded before sbatch is
// called, again with its id, and once more when all its jobs are accounted for.
type Submission struct {
	Name string `json:"name"`
	// Batch is the first batch that its workers open.
	Batch BatchID `json:"batch"`
	Jobs  int     `json:"jobs"`
	At    Micros  `json:"at"`
	ID    string  `json:"id,omitempty"`
	Site
	// Throttle is the most of its jobs that may run at once, or 0.
	Throttle int `json:"throttle,omitempty"`
	// Held says that its waiting jobs may be held, for a pause.
	Held    bool `json:"held,omitempty"`
	Settled bool `json:"settled,omitempty"`
	// Coordinator wrote this entry.
	Coordinator int `json:"coordinator,omitempty"`
}

// A Site is where a submission went.
type Site struct {
	Cluster string `json:"cluster,omitempty"`
	// Allocation is the job that the user holds, if srun started the workers in that.
	Allocation string `json:"allocation,omitempty"`
}

// Waiting gives Slurm's reasons for keeping jobs in its queue, whenever they change.
type Waiting struct {
	Coordinator int      `json:"coordinator"`
	Reasons     []string `json:"reasons,omitempty"`
}

// LeadJobs are the Slurm jobs in which a run's coordinators run, one after another.
type LeadJobs struct {
	Coordinator int `json:"coordinator"`
	// Name is that of all these jobs. It is recorded before sbatch is called, and
	// is empty once they have been cancelled.
	Name      string            `json:"name,omitempty"`
	Resources map[string]string `json:"resources,omitempty"`
	// Hold says that Slurm's TERM can reach a task before its coordinator.
	Hold bool `json:"hold,omitempty"`
	// Ended counts the tasks that had ended when the last job began. Since that
	// number last rose, so many jobs have Waited for others, or been Idle.
	Ended  int `json:"ended,omitempty"`
	Waited int `json:"waited,omitempty"`
	Idle   int `json:"idle,omitempty"`
}

// Enter is the first entry of a worker's journal.
type Enter struct {
	Job  string `json:"job"`
	Node string `json:"node,omitempty"`
	At   Micros `json:"at"`
}

// Overhead is the memory that a writer has needed beside its tasks, in bytes. The most of each counts.
type Overhead struct {
	// SetUp is the peak of the set-up lines, and Worker that of jobfan's own process in a job.
	SetUp  int64 `json:"set_up,omitempty"`
	Worker int64 `json:"worker,omitempty"`
}

// A Claim says that the journal's worker has taken a part of a batch.
type Claim struct {
	Batch BatchID `json:"batch"`
	Part  int     `json:"part"`
}

// Close is the last entry of a journal whose writer ended in good order.
type Close struct {
	// Coordinator is the writer's number, if it was one.
	Coordinator int    `json:"coordinator,omitempty"`
	Job         string `json:"job,omitempty"`
	Node        string `json:"node,omitempty"`
	// Fence says that the coordinator made the journal, to keep its worker from starting.
	Fence bool `json:"fence,omitempty"`
	// Signalled says that a worker was told to stop by a signal.
	Signalled bool `json:"signalled,omitempty"`
	// Error says why the writer could not do its part, and Unwritable that it was
	// the run directory, which no other node would cure.
	Error      string `json:"error,omitempty"`
	Unwritable bool   `json:"unwritable,omitempty"`
	// Cause is set if the Error is that the job's memory or time ran out before a task could start.
	Cause executor.Cause `json:"cause,omitempty"`
}
