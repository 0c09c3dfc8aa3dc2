package machine

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// placed returns h, knowing which cgroups we are in and where they are mounted.
func (h host) placed() host {
	h.groups, h.mounts = h.read("/proc/self/cgroup"), h.read("/proc/self/mountinfo")
	return h
}

// cgroups returns the directory of our cgroup for a controller, and then
// those of its ancestors as far as they are mounted.
func (h host) cgroups(controller string) []string {
	own, v1 := h.ownCgroup(controller)
	if !path.IsAbs(own) || strings.HasPrefix(own+"/", "/../") { // none, or outside our cgroup namespace
		return nil
	}
	for line := range strings.Lines(h.mounts) {
		// ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 2 {
			continue
		}
		matches := system[0] == "cgroup2"
		if v1 {
			matches = system[0] == "cgroup" && inList(system[len(system)-1], controller)
		}
		if !matches {
			continue
		}
		// A container often has only its own part of the tree mounted.
		root, point := unescape(mount[3]), unescape(mount[4])
		below, inside := strings.CutPrefix(own+"/", strings.TrimSuffix(root, "/")+"/")
		if !inside {
			continue
		}
		var dirs []string
		for dir := path.Clean("/" + below); dir != "/"; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(point, dir))
		}
		return append(dirs, point)
	}
	return nil
}

// unescape undoes the octal escapes of mountinfo.
func unescape(field string) string {
	if plain, err := strconv.Unquote(`"` + strings.ReplaceAll(field, `"`, `\"`) + `"`); err == nil {
		return plain
	}
	return field
}

// ownCgroup returns our place in the controller's tree. On a machine with
// both versions, a controller is in v2 only if it is not in v1.
func (h host) ownCgroup(controller string) (own string, v1 bool) {
	for line := range strings.SplitSeq(h.groups, "\n") {
		fields := strings.SplitN(line, ":", 3) // ID:CONTROLLERS:PATH
		switch {
		case len(fields) < 3:
		case inList(fields[1], controller):
			return fields[2], true
		case fields[1] == "":
			own = fields[2]
		}
	}
	return own, false
}

func inList(list, word string) bool { return slices.Contains(strings.Split(list, ","), word) }
