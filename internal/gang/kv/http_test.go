package kv

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func serve(t *testing.T) *httptest.Server {
	s := NewStore(Options{Token: token, Members: workers(1)})
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	t.Cleanup(s.Close)
	return server
}

func TestPlainHTTP(t *testing.T) {
	server := serve(t)
	for _, c := range []struct {
		token, method, path, body string
		status                    int
		answer                    string
	}{
		{token, "PUT", "/set/a/b%20c", "x=1&y", 200, ""},
		{"wrong", "POST", "/set/a/b%20c", "other", 401, "Authorization: Bearer"},
		{"", "GET", "/get/a/b%20c", "", 401, "token"},
		{token, "GET", "/get/a/b%20c", "", 200, "x=1&y"},
		{token, "POST", "/add/n", "-3\n", 200, "-3\n"},
		{token, "POST", "/cas/n?old=3", "4", 200, "false\n"},
		{token, "POST", "/cas/n?old=-3", "4", 200, "true\n"},
		{token, "POST", "/barrier/b", "1", 200, ""},
		{token, "POST", "/init/w", "[1, 2]", 400, "?rank=$JOBFAN_RANK"},
		{token, "POST", "/init/w?rank=1", "[1, 2]", 400, "ranks 0 to 0"},
		{token, "POST", "/init/w?rank=0", "[1, 2]", 200, ""},
		{token, "POST", "/command/0", `{"name": "sgd", "lr": 0.5}`, 200, ""},
		{token, "POST", "/command/3", "hi", 200, "unknown command 3"},
		{token, "POST", "/push/w?rank=0", "[NaN, 1]", 400, "index 0 is NaN"},
		{token, "POST", "/push/w?rank=0", "[1, null]", 400, `null" at index 1`},
		{token, "POST", "/push/w?asynch", "1 1", 400, "only async, rank"},
		{token, "POST", "/push/w?async", "1 -1", 200, ""},
		{token, "GET", "/pull/w", "", 200, "[0.5, 2.5]\n"},
		{token, "POST", "/heartbeat", "0", 200, "15\n"},
		{token, "POST", "/join/0", "", 400, "takes no key"},
		{token, "POST", "/join?rank=0", "", 200, "15\n"},
		{token, "POST", "/part?rank=0", "", 200, ""},
		{token, "GET", "/add/n", "", 405, "use POST"},
		{token, "PUT", "/add/n", "1", 405, "use POST"}, // a client may repeat a PUT
		{token, "GET", "/", "", 404, "add, barrier, cas"},
	} {
		request, err := http.NewRequest(c.method, server.URL+c.path, strings.NewReader(c.body))
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+c.token)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as curl and urllib send
		response, err := server.Client().Do(request)
		must(t, err)
		answer, err := io.ReadAll(response.Body)
		must(t, err, response.Body.Close())
		if response.StatusCode != c.status || !strings.Contains(string(answer), c.answer) {
			t.Errorf("%s %s: %d %q, want %d %q", c.method, c.path, response.StatusCode, answer, c.status, c.answer)
		}
	}
	refused(t, NewClient(server.Listener.Addr().String(), "wrong", NoRank).Set(t.Context(), "k", nil), "401")
}

func TestHeadersFollowTheVerb(t *testing.T) {
	s := NewStore(Options{Token: token, Members: workers(1)})
	defer s.Close()
	for _, c := range []struct{ method, path, header, want string }{
		{"DELETE", "/get/n", "Allow", "POST, GET"},
		{"DELETE", "/set/n", "Allow", "POST, PUT"},
		{"DELETE", "/add/n", "Allow", "POST"},
		{"POST", "/add/n", "Content-Type", "text/plain; charset=utf-8"},
		{"GET", "/get/n", "Content-Type", binaryType},
	} {
		request, response := httptest.NewRequest(c.method, c.path, strings.NewReader("1")), httptest.NewRecorder()
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Accept": {binaryType}}
		if s.ServeHTTP(response, request); response.Header().Get(c.header) != c.want {
			t.Errorf("%s %s: got %v, want %s: %s", c.method, c.path, response.Header(), c.header, c.want)
		}
	}
}

func TestALargeBodyIsRefusedUnread(t *testing.T) {
	conn, err := net.Dial("tcp", serve(t).Listener.Addr().String())
	must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /set/k HTTP/1.1\r\nHost: store\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", token, MaxValue+1)
	if status, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, " 413 ") {
		t.Errorf("got %q, %v", status, err)
	}
}
