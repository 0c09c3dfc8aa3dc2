package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// An endpoint is a server that the test has started.
type endpoint struct {
	t              *testing.T
	address, token string
}

func (e endpoint) ask(method, path, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(e.t.Context(), method, "http://"+e.address+path, strings.NewReader(body))
	must(e.t, err)
	request.Header.Set("Authorization", "Bearer "+e.token)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request) // no proxy
	must(e.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(e.t, err)
	return response.StatusCode, string(text)
}

// methods returns those that a path takes.
func (e endpoint) methods(path string) (taken []string) {
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if status, _ := e.ask(method, path, ""); status != http.StatusNotFound && status != http.StatusMethodNotAllowed {
			taken = append(taken, method)
		}
	}
	return taken
}

// serveAPI tries the default route, and every path that the server's code names.
func serveAPI(t *testing.T, src source) (lines []string) {
	at := newSandbox(t).start(`http://([^/]+)(/\S*)`, "serve", "-j", "1", "--listen", "127.0.0.1:0", "--shell", warmWorker)
	server, route := endpoint{t: t, address: at[0]}, at[1]
	answer := func(method, path, body string) {
		status, text := server.ask(method, path, body)
		lines = append(lines, jsonFields{}.lines(t, fmt.Sprintf("serve's %d to %s %s", status, method, path), text)...)
	}
	for _, path := range append(src.literals("serve", `^(?:[A-Z]+ )?(/[\w/.-]+)$`), route) {
		for _, method := range server.methods(path) {
			lines = append(lines, "route of serve: "+method+" "+path)
			if method == http.MethodGet {
				answer(method, path, "")
			}
		}
	}
	answer(http.MethodPost, route, `{"data":"any","parameters":{}}`)
	answer(http.MethodPost, route, `{}`)
	answer(http.MethodGet, route, "")
	return lines
}

// storeAPI reads the verbs and their parameters from the store's refusals, which name them all.
func storeAPI(t *testing.T, src source) []string {
	at := newSandbox(t).start(`store (\S+) (\S+)$`, "gang", "--stream", "--role", "worker=1",
		"--shell", `echo store "$JOBFAN_STORE" "$JOBFAN_STORE_TOKEN"; exec sleep 120`)
	store := endpoint{t, at[0], at[1]}
	named := func(path, before string) []string {
		_, text := store.ask(http.MethodPost, path, "")
		if _, list, ok := strings.Cut(text, before); ok {
			return regexp.MustCompile(`[\w-]+`).FindAllString(list, -1)
		}
		return nil
	}
	lines := prefixed("header of the store: ", src.literals("kv", `^(Jobfan-[\w-]+)$`))
	for _, verb := range named("/", "the verbs are") {
		for _, path := range []string{"/" + verb, "/" + verb + "/KEY"} {
			// With a parameter that it does not know, no verb acts or waits.
			parameters := named(path+"?unknown", "only")
			if parameters == nil {
				continue
			}
			for _, method := range store.methods(path + "?unknown") {
				lines = append(lines, "route of the store: "+method+" "+path)
			}
			lines = append(lines, prefixed("parameter of the store: "+path+"?", parameters)...)
		}
	}
	return lines
}
