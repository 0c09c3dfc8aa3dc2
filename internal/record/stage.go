package record

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A pipeline is a run with no tasks of its own. Each of its stages is a run in
// a directory below it.
const (
	pipelineFile = "pipeline.yaml"
	stagesFile   = "stages.json"
	stagesDir    = "stages"
)

// Blocked is the state of a stage that needs one which did not succeed.
const Blocked State = "blocked"

// A Stage is where one stage of a pipeline stands.
type Stage struct {
	Name  string   `json:"name"`
	Needs []string `json:"needs,omitempty"`
	// State is Succeeded also where failures were allowed.
	State State `json:"state"`
	// Error says why it failed, if not for its tasks.
	Error string `json:"error,omitempty"`
	// Dir names its run, once it has one.
	Dir string `json:"dir,omitempty"`
	// Unasked says that it stays as it had ended, as a retry was for other stages.
	Unasked bool `json:"unasked,omitempty"`
	// Shared says that its run holds the tasks of other stages too, besides its own Tasks.
	Shared bool    `json:"shared,omitempty"`
	Tasks  TaskSet `json:"tasks,omitempty"`
	// Notes say what has run and why. Those of the last stage go on about the pipeline's files.
	Notes []Text `json:"notes,omitempty"`
}

// CheckStage returns a usage error unless name is "" or one of a run's stages.
func CheckStage(name string, stages []string) error {
	if name == "" || slices.Contains(stages, name) {
		return nil
	}
	return usage.Errorf("the run has no stage %q; its stages: %.300s", name, cmp.Or(strings.Join(stages, ", "), "none"))
}

// Pipeline returns the text of the run's pipeline file, or nil if it is no pipeline.
func (r *Run) Pipeline() ([]byte, error) {
	text, err := readFile(r.path(pipelineFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// SavePipeline keeps the text of the pipeline file, for later coordinators.
func (l *Lead) SavePipeline(text []byte) error {
	return l.replace(l.path(pipelineFile), text)
}

// Stages returns a pipeline's stages in the order of its file, and none for
// another run. The list is only a view, so one that a crash has cut is empty too.
func (r *Run) Stages() (stages []Stage) {
	if readJSON(r.path(stagesFile), &stages) != nil {
		return nil
	}
	return stages
}

// SaveStages replaces the list of stages.
func (l *Lead) SaveStages(stages []Stage) error {
	return l.replace(l.path(stagesFile), appendLine(nil, &stages))
}

// StageRun returns the run of a stage in a StageDir, making it if need be.
func (l *Lead) StageRun(name, dir string) (run *Run, err error) {
	err = retry(l.Path, func() error {
		if err = l.Check(); err == nil {
			run, err = Create(l.path(stagesDir, dir), name)
		}
		return err
	})
	return run, err
}

// HasStageDir reports whether a StageDir has been used.
func (r *Run) HasStageDir(dir string) bool {
	files, _ := names(r.path(stagesDir, dir)) // what cannot be read fails when it is used
	return len(files) > 0
}

// Dir returns the StageDir of a stage's run.
func (r *Run) Dir() string { return filepath.Base(r.Path) }

// OpenStage opens the run of a stage that has one.
// Its Status and History list the stage's tasks alone.
func (r *Run) OpenStage(s Stage) (*Run, error) {
	run, err := Open(r.path(stagesDir, s.Dir))
	if err == nil && s.Shared {
		run.only = &s.Tasks
	}
	return run, err
}

// SegmentOfStage returns the name by which one stage's run finds a segment of another's.
func SegmentOfStage(dir, segment string) string {
	return filepath.Join("..", "..", dir, outputDir, segment)
}

// StageDir returns the name of the directory of a stage's run. The basis is text
// that changes whenever the stage must start afresh.
func StageDir(name, basis string) string {
	sum := sha256.Sum256([]byte(name + "\x00" + basis))
	return fmt.Sprintf("%s-%x", Slug(name), sum[:6])
}

// A Part is a run that holds tasks: that of a stage, or a run that is no pipeline.
type Part struct {
	// Stage is zero outside a pipeline.
	Stage Stage
	// Run is nil for a stage that has not started.
	Run *Run
}

// Parts returns a pipeline's stages, or else the run itself.
func (r *Run) Parts() ([]Part, error) {
	stages := r.Stages()
	if len(stages) == 0 {
		return []Part{{Run: r}}, nil
	}
	parts := make([]Part, len(stages))
	for i, s := range stages {
		if parts[i].Stage = s; s.Dir != "" {
			var err error
			if parts[i].Run, err = r.OpenStage(s); err != nil {
				return nil, err
			}
		}
	}
	return parts, nil
}

// StageRuns returns the runs of all stages that a pipeline ever had.
func (r *Run) StageRuns() []*Run { return r.stageRuns("") }

// RunsOfStage returns all runs that one stage ever had.
func (r *Run) RunsOfStage(name string) []*Run {
	return slices.DeleteFunc(r.stageRuns(Slug(name)+"-"), func(run *Run) bool { return string(run.Name) != name })
}

func (r *Run) stageRuns(prefix string) (runs []*Run) {
	dirs, _ := names(r.path(stagesDir)) // what cannot be read holds no job that could be found
	for _, dir := range dirs {
		if !strings.HasPrefix(dir, prefix) {
			continue
		}
		if run, err := Open(r.path(stagesDir, dir)); err == nil {
			runs = append(runs, run)
		}
	}
	return runs
}

// top returns the path of the pipeline that r is a stage of, or else its own.
func (r *Run) top() string {
	if parent := filepath.Dir(r.Path); filepath.Base(parent) == stagesDir {
		if _, err := os.Stat(filepath.Join(filepath.Dir(parent), pipelineFile)); err == nil {
			return filepath.Dir(parent)
		}
	}
	return r.Path
}
