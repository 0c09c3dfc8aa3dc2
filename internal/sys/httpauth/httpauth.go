// Package httpauth checks the token of an HTTP request, for a gang's store and
// for `jobfan serve`.
package httpauth

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// HasToken reports whether r bears token, as Authorization: Bearer TOKEN. No request
// bears the empty token.
func HasToken(r *http.Request, token string) bool {
	scheme, sent, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Hashes are compared, so that the time taken does not even tell the token's length.
	got, want := sha256.Sum256([]byte(sent)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && token != "" && strings.EqualFold(scheme, "Bearer")
}
