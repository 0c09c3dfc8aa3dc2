package yamlfile

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// A builder turns the parser's tree into Nodes. It writes aliases out, so that
// its limits also bound the work of whoever walks the result.
type builder struct {
	name    string
	anchors map[string]ast.Node
	// targets holds what each alias meant where it was written, since a later
	// anchor may take the same name.
	targets map[*ast.AliasNode]ast.Node
	// aliases counts those being written out.
	aliases      int
	values, text int
}

// build converts a value that stands inside depth lists and maps.
func (b *builder) build(from ast.Node, depth int) (*Node, error) {
	t := from.GetToken()
	n := &Node{Line: t.Position.Line}
	if kind := from.Type(); depth >= maxDepth && (kind == ast.SequenceType || kind == ast.MappingType) {
		return nil, Errorf(b.name, n.Line, depthAdvice, maxDepth)
	}
	var err error
	switch from := from.(type) {
	case *ast.AnchorNode:
		return b.anchor(from, depth)
	case *ast.AliasNode:
		return b.alias(from, depth)
	case *ast.SequenceNode:
		n.Kind = List
		n.Items, err = b.items(from, depth+1)
	case *ast.MappingNode:
		n.Kind = Map
		n.Pairs, err = b.pairs(from, depth+1)
	case *ast.LiteralNode:
		n.Kind, n.Text = Scalar, from.Value.Value
	case *ast.NullNode:
		if t.Type != token.ImplicitNullType {
			n.Text = t.Value
		}
	case ast.ScalarNode:
		n.Kind, n.Text = Scalar, t.Value
	default:
		err = Errorf(b.name, n.Line, "%.40q cannot stand here; put the value in quotes", t.Value)
	}
	if err != nil {
		return nil, err
	}
	b.values++
	if b.text += len(n.Text); b.values > maxValues || b.text > maxText {
		return nil, Errorf(b.name, n.Line, "with its aliases written out, the file passes the limit of %d values or %d MiB; use fewer aliases", maxValues, maxText>>20)
	}
	return n, nil
}

func (b *builder) anchor(from *ast.AnchorNode, depth int) (*Node, error) {
	n, err := b.build(from.Value, depth)
	if b.aliases == 0 { // only now, so that no value can hold itself
		b.anchors[from.Name.GetToken().Value] = from.Value
	}
	return n, err
}

func (b *builder) alias(from *ast.AliasNode, depth int) (*Node, error) {
	name := from.Value.GetToken().Value
	if b.aliases == 0 {
		b.targets[from] = b.anchors[name]
	}
	if b.targets[from] == nil {
		return nil, Errorf(b.name, from.GetToken().Position.Line, `*%.40s is an alias of no value above it; if it is text, write "*%.40[1]s"`, name)
	}
	b.aliases++
	defer func() { b.aliases-- }()
	return b.build(b.targets[from], depth)
}

func (b *builder) items(from *ast.SequenceNode, depth int) (items []*Node, err error) {
	for _, value := range from.Values {
		item, err := b.build(value, depth)
		if err != nil {
			return nil, err
		}
		// No list has a use for an empty map, so this is the placeholder.
		if item.Kind == Map && len(item.Pairs) == 0 {
			return nil, Errorf(b.name, item.Line, bracesAdvice)
		}
		items = append(items, item)
	}
	return items, nil
}

func (b *builder) pairs(from *ast.MappingNode, depth int) ([]Pair, error) {
	var written []Pair
	own := map[string]int{} // the line of each key
	for _, entry := range from.Values {
		pair, err := b.pair(entry, depth, len(from.Values) == 1)
		if err != nil {
			return nil, err
		}
		if first := own[pair.Key]; first > 0 {
			return nil, Errorf(b.name, pair.Line, "%q is already set on line %d; keep one of the two", pair.Key, first)
		}
		own[pair.Key] = pair.Line
		written = append(written, pair)
	}
	var pairs []Pair
	for i, pair := range written {
		if !from.Values[i].Key.IsMergeKey() {
			pairs = append(pairs, pair)
			continue
		}
		merged, err := b.merge(pair, own)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, merged...)
	}
	return pairs, nil
}

func (b *builder) pair(from *ast.MappingValueNode, depth int, alone bool) (Pair, error) {
	key, err := b.build(from.Key, depth)
	if err != nil {
		return Pair{}, err
	}
	switch hasColon := from.Start != nil && from.Start.Type == token.MappingValueType; {
	case !hasColon && alone:
		return Pair{}, Errorf(b.name, key.Line, bracesAdvice)
	case !hasColon:
		return Pair{}, Errorf(b.name, key.Line, "%.40q has no value; write key: value, and put a value that holds a comma in quotes", key.Text)
	}
	text, err := key.AsText(b.name, "the key")
	if err != nil {
		return Pair{}, err
	}
	value, err := b.build(from.Value, depth)
	return Pair{text, from.Key.GetToken().Position.Line, value}, err
}

// merge returns the pairs that a << brings in, and adds them to taken. Of two
// with one key, the earlier wins.
func (b *builder) merge(pair Pair, taken map[string]int) (merged []Pair, err error) {
	maps := []*Node{pair.Value}
	if pair.Value.Kind == List {
		maps = pair.Value.Items
	}
	for _, m := range maps {
		if m.Kind != Map {
			return nil, Errorf(b.name, pair.Line, "<< merges only maps; write <<: *name, or <<: [*one, *other]")
		}
		for _, p := range m.Pairs {
			if taken[p.Key] == 0 {
				taken[p.Key] = p.Line
				merged = append(merged, p)
			}
		}
	}
	return merged, nil
}
