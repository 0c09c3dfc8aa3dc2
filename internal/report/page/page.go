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

//go:embed assets/page.css
var style string

//go:embed assets/*.js
var assets embed.FS

// scripts are joined into one module, in this order.
var scripts = []string{"text.js", "data.js", "axis.js", "paint.js", "timeline.js", "histogram.js", "sections.js", "main.js"}

// Write writes the page for r.
func Write(w io.Writer, r *report.Report) error {
	var script []byte
	for _, name := range scripts {
		text, err := assets.ReadFile("assets/" + name)
		if err != nil {
			return err
		}
		script = append(append(script, '\n'), text...)
	}
	return template.Must(template.New("page").Parse(layout)).Execute(w, struct {
		Policy string
		Style  template.CSS
		Script template.JS
		Data   *data
	}{
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s",
			digest(style), digest(string(script))),
		Style:  template.CSS(style),
		Script: template.JS(script),
		Data:   newData(r),
	})
}

// digest names an inline source in a content security policy.
func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
