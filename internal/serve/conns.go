package serve

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"

	"golang.org/x/sys/unix"
)

// conns bounds the open connections. At the bound, a new one takes the place of
// the one whose client has been silent for longest. To stop accepting instead,
// as netutil.LimitListener does, would let silent clients shut out all others.
type conns struct {
	most int

	mu sync.Mutex
	// open has an element of quiet for each connection, or nil while its client waits for us.
	open map[net.Conn]*list.Element
	// quiet holds the connections on which we wait for the client, the longest silent first.
	quiet list.List
}

// maxConns returns how many connections may be open beside the workers. Requests need so many of them.
func maxConns(slots, requests int) int {
	const (
		spare   = 32
		perSlot = 10   // a worker's pipes, and their other ends while it starts
		enough  = 2048 // each costs memory too
	)
	most := max(enough, 2*requests)
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		most = min(most, int(min(limit.Cur, 1<<30))-spare-perSlot*slots)
	}
	return max(most, slots+4)
}

// follow is http.Server.ConnState. For a new connection it runs before the next is accepted.
func (c *conns) follow(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if oldest := c.add(conn); oldest != nil {
			_ = oldest.Close() // it may have just closed
		}
	case http.StateActive, http.StateIdle:
		c.heard(conn)
	case http.StateClosed, http.StateHijacked:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.remove(conn)
	}
}

// add returns the connection that must give way to a new one, or nil.
func (c *conns) add(conn net.Conn) (oldest net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[conn] = c.quiet.PushBack(conn)
	if len(c.open) > c.most {
		oldest, _ = c.quiet.Front().Value.(net.Conn)
		c.remove(oldest)
	}
	return oldest
}

func (c *conns) remove(conn net.Conn) {
	if e := c.open[conn]; e != nil {
		c.quiet.Remove(e)
	}
	delete(c.open, conn)
}

// heard says that the client has just done something, and that its next move is awaited.
func (c *conns) heard(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, open := c.open[conn]; e != nil {
		c.quiet.MoveToBack(e)
	} else if open {
		c.open[conn] = c.quiet.PushBack(conn)
	}
}

// keep says that the client waits for us, so that its connection does not give way until the next heard.
func (c *conns) keep(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.open[conn]; e != nil {
		c.quiet.Remove(e)
		c.open[conn] = nil
	}
}

type connKey struct{}

// withConn is http.Server.ConnContext, the one way in which net/http tells a handler its connection.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func connOf(r *http.Request) net.Conn {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	return conn
}
