package entry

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

// Call calls a function. A panic becomes an error that holds its stack.
func Call(ctx context.Context, name string, input []byte) (value []byte, err error) {
	fn := funcs[name]
	if fn == nil {
		return nil, fmt.Errorf("this program defines no function %q: run the Go program that made this task", name)
	}
	// It gets a goroutine of its own, as runtime.Goexit would take the caller's along.
	done := make(chan struct{})
	err = errors.New("the function ended its goroutine without returning")
	go func() {
		defer close(done)
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n\n%s", p, debug.Stack())
			}
		}()
		value, err = fn(ctx, input)
	}()
	<-done
	return value, err
}
