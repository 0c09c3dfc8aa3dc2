package roster

import (
	"errors"
	"slices"
	"strings"

	"github.com/jobfan/jobfan/internal/text/usage"
)

// A Framework is a library whose variables members get. It is "" for none.
type Framework string

// The frameworks.
const (
	Torch      Framework = "torch"
	TensorFlow Framework = "tensorflow"
	JAX        Framework = "jax"
	DMLC       Framework = "dmlc"
)

// ParseFramework reads a framework's name.
func ParseFramework(text string) (Framework, error) {
	if !slices.Contains([]Framework{Torch, TensorFlow, JAX, DMLC}, Framework(text)) {
		return "", errors.New("want torch, tensorflow, jax or dmlc")
	}
	return Framework(text), nil
}

// knownRoles holds the only roles that some frameworks take.
var knownRoles = map[Framework][]string{
	TensorFlow: {"chief", "worker", "ps", "evaluator"},
	DMLC:       {"scheduler", "server", "worker"},
}

func (g Gang) checkFramework() error {
	known := knownRoles[g.Framework]
	for _, role := range g.Roles {
		if known != nil && !slices.Contains(known, role.Name) {
			return usage.Errorf("%s has no role %s; it has: %s", g.Framework, role.Name, strings.Join(known, ", "))
		}
	}
	switch tf := g.Framework == TensorFlow; {
	case tf && (g.Count("chief") > 1 || g.Count("evaluator") > 1):
		return usage.Errorf("tensorflow takes at most one chief and one evaluator: make the others workers")
	case tf && g.Count("ps") > 0 && g.Count("chief") == 0 && len(g.Until) == 0:
		return usage.Errorf("beside a ps, tensorflow's workers only serve, so the gang would never end: add --role chief=1, or give --until worker if yours do exit")
	case g.Framework == DMLC && (g.Count("scheduler") != 1 || g.Count("worker") == 0):
		return usage.Errorf("dmlc needs exactly one scheduler, and workers: give --role scheduler=1 and --role worker=COUNT")
	}
	return nil
}
