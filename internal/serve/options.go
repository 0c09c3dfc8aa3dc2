package serve

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/jobfan/jobfan/internal/text/lazyregexp"
	"github.com/jobfan/jobfan/internal/text/usage"
)

// Options say how requests are taken.
type Options struct {
	// Route is the path to POST to. It may hold slashes.
	Route string
	// Token, unless it is empty, must come with each request as a Bearer token.
	Token string
	// Slots is the number of tasks that the executor runs at once, and Queue
	// how many more requests may wait.
	Slots, Queue int
	// MaxBody is the most bytes in a request.
	MaxBody int64
	// Patience is how long a client has to send its request, and again to take
	// its answer. The default is a minute.
	Patience time.Duration
	// Stall is how long it may pause in either while others wait for its room. The default is 2 s.
	Stall time.Duration
	// Timeout, unless it is 0, limits the time from a request's arrival to its answer.
	Timeout time.Duration
	// Drain is how long a server that is stopping waits for the next answer, before it gives up the rest.
	Drain time.Duration
}

const healthPath = "/healthz"

var (
	routeForm = lazyregexp.New(`^(/[\pL\pN_~-][\pL\pN_.~-]*)+$`)
	tokenForm = lazyregexp.New(`^[!-~]*$`)
)

// Path returns the route as the path of a URL.
func (o Options) Path() string { return "/" + strings.Trim(o.Route, "/") }

// Check refuses options that cannot work, or are not safe at address, which is
// HOST:PORT. It asks no resolver, so the only name of loopback is localhost.
func (o Options) Check(address string) error {
	host, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	ip, _ := netip.ParseAddr(host) // the zero Addr is not loopback
	switch {
	case splitErr != nil || portErr != nil:
		return usage.Errorf("--listen %q: want HOST:PORT, as in 127.0.0.1:8189; port 0 is any free one", address)
	case o.Token == "" && host != "localhost" && !ip.IsLoopback():
		return usage.Errorf("--listen %s lets other machines in, so it needs a token: set JOBFAN_TOKEN, or listen on 127.0.0.1:%s", address, port)
	case !tokenForm().MatchString(o.Token):
		return usage.Errorf("the token cannot be sent in a header: use printable ASCII with no spaces, as from openssl rand -hex 16")
	case !routeForm().MatchString(o.Path()):
		return usage.Errorf("--route %q: want a path of letters, digits and - _ . ~, as in taskflow/uie", o.Route)
	case o.Path() == healthPath:
		return usage.Errorf("--route %s is taken by the health check: choose another", o.Route)
	}
	return nil
}
