package yamlfile

import "strings"

// A Kind says which fields of a Node count.
type Kind int

// The kinds of Node.
const (
	Null Kind = iota // no value, or an unquoted null or ~, which Text keeps
	Scalar
	List
	Map
)

// A Node is a value in a file.
type Node struct {
	Kind Kind
	// Line counts from 1. For an alias, it is the line of the anchored value.
	Line  int
	Text  string
	Items []*Node
	// Pairs are in the order of the file, and no two have one key.
	Pairs []Pair
}

// A Pair is a key of a map, with its value.
type Pair struct {
	Key   string
	Line  int
	Value *Node
}

// AsText returns the text of a value that must be neither a list nor a map.
// Its error calls the value what.
func (n *Node) AsText(file, what string) (string, error) {
	switch {
	case n.Kind == List:
		return "", Errorf(file, n.Line, "%s is a list; give one value, in quotes if it starts with [", what)
	case n.Kind == Map && len(n.Pairs) == 0:
		return "", Errorf(file, n.Line, bracesAdvice)
	case n.Kind == Map:
		return "", Errorf(file, n.Line, "%s is a map; give one value, in quotes if it holds a colon and a space", what)
	}
	return n.Text, nil
}

// AsTexts is AsText for each item of a list, or for a value that is no list.
func (n *Node) AsTexts(file, what string) (texts []string, err error) {
	items := n.Items
	if n.Kind != List {
		items = []*Node{n}
	}
	texts = make([]string, len(items))
	for i, item := range items {
		if texts[i], err = item.AsText(file, what); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// AsSwitch returns a value that is true or false, in any of YAML's usual words.
func (n *Node) AsSwitch(file, what string) (bool, error) {
	switch strings.ToLower(n.Text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, Errorf(file, n.Line, "%s %q: want true or false", what, n.Text)
}
