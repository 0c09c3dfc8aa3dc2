package reexec

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// A Func is a Go function with its argument and its result in JSON.
type Func func(ctx context.Context, input []byte) (value []byte, err error)

// funcs is written only while packages are initialised.
var funcs = map[string]Func{}

// Define makes a function known by a name, in this process and in its copies.
func Define(name string, fn Func) {
	switch {
	case mainRan.Load():
		panic("executor: Define(" + name + ") comes after Main, where no worker would see it; call it at package level")
	case name == "" || funcs[name] != nil:
		panic(fmt.Sprintf("executor: Define needs a name of its own, not %q", name))
	}
	funcs[name] = fn
}

// Defined reports whether a function has this name.
func Defined(name string) bool { return funcs[name] != nil }

// A Caller calls functions, one at a time, on a goroutine of its own: so
// runtime.Goexit does not take the asking one along. It keeps that goroutine, as
// growing a new stack would cost more than a small call. The zero Caller is ready.
type Caller struct {
	calls chan call
	done  chan struct{}
	value []byte
	err   error
}

type call struct {
	ctx   context.Context
	fn    Func
	input []byte
}

// Lookup returns the named function. One that is not defined fails when it is called.
func Lookup(name string) Func {
	if fn := funcs[name]; fn != nil {
		return fn
	}
	return func(context.Context, []byte) ([]byte, error) {
		return nil, fmt.Errorf("this program defines no function %q: run the Go program that made this task", name)
	}
}

// Aborted returns the error of a function that did not return. Call it in a
// deferred function, with what recover gave there, so that the stack is the panic's.
func Aborted(recovered any) error {
	if recovered == nil {
		return errors.New("the function ended its goroutine without returning")
	}
	return fmt.Errorf("panic: %v\n\n%s", recovered, debug.Stack())
}

// Call calls a function. A panic becomes an error that holds its stack.
func (c *Caller) Call(ctx context.Context, name string, input []byte) (value []byte, err error) {
	if c.calls == nil {
		c.calls, c.done = make(chan call), make(chan struct{})
		go c.serve(c.calls)
	}
	c.calls <- call{ctx, Lookup(name), input}
	<-c.done
	value, c.value = c.value, nil
	return value, c.err
}

func (c *Caller) serve(calls <-chan call) {
	calling := false
	defer func() {
		if !calling {
			return
		}
		c.err = Aborted(recover())
		go c.serve(calls)
		c.done <- struct{}{}
	}()
	for next := range calls {
		calling = true
		c.value, c.err = next.fn(next.ctx, next.input)
		calling = false
		c.done <- struct{}{}
	}
}

// Close ends the goroutine.
func (c *Caller) Close() {
	if c.calls != nil {
		close(c.calls)
		c.calls = nil
	}
}
