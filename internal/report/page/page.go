// Package page shows a report as one HTML file, which [Write] makes. The file
// holds its own style, script and data, so it works offline and can be mailed.
// Its content security policy forbids the network and every script but its own,
// and users' text reaches the document only as text.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"

	"github.com/jobfan/jobfan/internal/report"
)

//go:embed assets/page.html
var layout string

//go:embed assets/*.js assets/*.css
var assets embed.FS

// The files of each kind are joined in this order, the scripts into one module.
var (
	styles  = []string{"base.css", "tables.css", "problems.css", "charts.css"}
	scripts = []string{
		"text.js", "elements.js", "data.js", "names.js", "grid.js", "axis.js", "paint.js", "tips.js", "timeline.js", "gestures.js", "histogram.js", "header.js",
		"problems.js", "graph.js", "stages.js", "tasks.js", "details.js", "plot.js", "results.js", "times.js", "main.js",
	}
)

// joined panics if a file is missing, as they are part of the program.
func joined(names []string) string {
	var all []byte
	for _, name := range names {
		text, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err)
		}
		all = append(append(all, '\n'), text...)
	}
	return string(all)
}

// Write writes the page for r.
func Write(w io.Writer, r *report.Report, guide Guide) error {
	style, script := joined(styles), joined(scripts)
	return template.Must(template.New("page").Parse(layout)).Execute(w, struct {
		Policy string
		Style  template.CSS
		Script template.JS
		Data   *data
	}{
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s",
			digest(style), digest(script)),
		Style:  template.CSS(style),
		Script: template.JS(script),
		Data:   newData(r, guide),
	})
}

// digest names an inline source in a content security policy.
func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
