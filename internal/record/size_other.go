//go:build !linux

package record

func relearnSize(string) {}
