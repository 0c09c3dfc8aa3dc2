// Package page shows a report as one HTML file.
package page

import (
	"html/template"
	"io"

	"github.com/jobfan/jobfan/internal/report"
)

// Write writes the page for r.
func Write(w io.Writer, r *report.Report) error {
	return template.Must(template.New("page").Parse("<!doctype html><title>{{.Title}}</title>")).Execute(w, r)
}
