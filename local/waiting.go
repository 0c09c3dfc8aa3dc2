package local

import "github.com/jobfan/jobfan/internal/engine"

var _ interface {
	engine.Waiter
	engine.Runner
} = (*pool)(nil)

func (p *pool) Waiting() string { return p.runner.Waiting() }
func (p *pool) Running() []int  { return p.runner.Running() }
func (p *pool) Held() string    { return p.runner.Held() }
