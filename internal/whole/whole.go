// Package whole encodes Go values as JSON, and refuses those that would not
// arrive whole. encoding/json drops unexported fields and mends invalid UTF-8
// without a word, which a user would first notice as a wrong result on a cluster.
package whole

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unicode/utf8"
)

// Encode returns v as compact JSON.
func Encode[T any](v T) (json.RawMessage, error) {
	data, err := json.Marshal(v)
	if err != nil {
		if wrapped, ok := errors.AsType[*json.MarshalerError](err); ok {
			err = wrapped.Unwrap()
		}
		return nil, err
	}
	// Looking at the value costs as much as encoding it, so that is done only on suspicion.
	value := any(v)
	if mended := bytes.Contains(data, []byte(`\ufffd`)) || bytes.ContainsRune(data, utf8.RuneError); value != nil {
		if shape := shapeOf(reflect.TypeOf(value)); shape.err != nil {
			return nil, shape.err
		} else if mended || shape.open {
			return data, checkValue(reflect.ValueOf(value))
		}
	}
	return data, nil
}

// Check returns an error if no value of the type T could arrive whole.
func Check[T any]() error { return shapeOf(reflect.TypeFor[T]()).err }

// A shape is what a type says of its values.
type shape struct {
	err error
	// open says that it holds an interface, so that only a value can tell.
	open bool
}

var shapes sync.Map // of reflect.Type to shape

func shapeOf(t reflect.Type) shape {
	if known, ok := shapes.Load(t); ok {
		return known.(shape)
	}
	var s shape
	s.add(t, map[reflect.Type]bool{})
	shapes.Store(t, s)
	return s
}

func (s *shape) add(t reflect.Type, seen map[reflect.Type]bool) {
	if s.err != nil || seen[t] || (t.Kind() != reflect.Interface && encodesItself(t)) {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		s.add(t.Elem(), seen)
	case reflect.Interface:
		if s.open = true; t.NumMethod() > 0 {
			s.err = fmt.Errorf("JSON cannot tell which type a %s is: use a concrete type", t)
		}
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		s.err = fmt.Errorf("JSON cannot hold a %s", t)
	case reflect.Struct:
		for field := range t.Fields() {
			switch {
			case field.Name == "_" || field.Tag.Get("json") == "-":
			case !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct):
				s.err = fmt.Errorf(`the field %s of %s would be lost: export it, or tag it json:"-"`, field.Name, t)
				return
			default:
				s.add(field.Type, seen)
			}
		}
	default:
	}
}

func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

// checkValue takes a value that has been encoded, and so has no cycle.
func checkValue(v reflect.Value) error {
	if !v.IsValid() || (v.Kind() != reflect.Interface && encodesItself(v.Type())) {
		return nil
	}
	var parts []reflect.Value
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return fmt.Errorf("the string %.60q is not UTF-8, and JSON would change it: use []byte", v.String())
		}
	case reflect.Interface:
		if !v.IsNil() && shapeOf(v.Elem().Type()).err != nil {
			return shapeOf(v.Elem().Type()).err
		}
		return checkValue(v.Elem())
	case reflect.Pointer:
		return checkValue(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() > reflect.Complex128; i++ { // numbers need no look
			parts = append(parts, v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, key, value)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") != "-" {
				parts = append(parts, value)
			}
		}
	default:
	}
	for _, part := range parts {
		if err := checkValue(part); err != nil {
			return err
		}
	}
	return nil
}
