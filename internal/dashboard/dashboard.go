// Package dashboard serves read-only pages about a fleet.
//
// Each page is rendered whole by html/template, which escapes all that comes from
// a cluster. A script asks for the same page again and patches the differences
// in. So there is no second API, and no work but that for a request.
package dashboard

import (
	"bytes"
	"embed"
	"html/template"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-gitops/holdfast/internal/digest"
	"github.com/holdfast-gitops/holdfast/internal/fields"
	"github.com/holdfast-gitops/holdfast/internal/resource"
	"github.com/holdfast-gitops/holdfast/internal/status"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed pages assets
var files embed.FS

// templates are parsed at the first request, since every command and render worker links this package.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"actor":      fields.Actor,
		"diffs":      diffsOf,
		"short":      status.Abbreviate,
		"utc":        func(t time.Time) string { return t.UTC().Format(timeLayout) },
		"ago":        ago,
		"look":       lookOf,
		"pathLink":   pathLink,
		"objectLink": objectLink,
	}).ParseFS(files, "pages/*.html"))
})

// Options configures a dashboard.
type Options struct {
	// Clusters lists the fleet by name. It is called for each page.
	Clusters func() []Cluster
	// Hosts are the names that requests may be for, besides those of loopback.
	Hosts []string
}

// Dashboard is the handler of all pages.
type Dashboard struct {
	hosts  []string
	fleet  *fleet
	routes *http.ServeMux
}

// New starts nothing, and makes no request.
func New(options Options) *Dashboard {
	d := &Dashboard{fleet: newFleet(options.Clusters), routes: http.NewServeMux()}
	for _, host := range options.Hosts {
		d.hosts = append(d.hosts, hostName(host))
	}
	d.routes.HandleFunc("GET /{$}", d.serveGrid)
	d.routes.HandleFunc("GET /path", d.servePath)
	d.routes.HandleFunc("GET /object", d.serveObject)
	d.routes.HandleFunc("GET /order", d.serveOrder)
	d.routes.HandleFunc("GET /history", d.serveHistory)
	d.routes.HandleFunc("GET /assets/{name}", serveAsset)
	return d
}

// Close ends the reads that requests have left running.
func (d *Dashboard) Close() { d.fleet.close() }

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	// Any site can point a name of its own at loopback, and then read what that name serves.
	if name := hostName(r.Host); name != "localhost" && !net.ParseIP(name).IsLoopback() && !slices.Contains(d.hosts, name) {
		http.Error(w, "the dashboard does not answer to this host name; if it is yours, add it to --ui-hosts", http.StatusForbidden)
		return
	}
	d.routes.ServeHTTP(w, r)
}

// hostName drops the port, which a port-forward changes.
func hostName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[] "), "."))
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	content, err := files.ReadFile("assets/" + r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	send(w, r, r.PathValue("name"), content)
}

// frame is what every page has.
type frame struct {
	Title string
	// Section is the entry of the navigation that the page belongs to.
	Section string
	Notices []notice
}

func render[Page any](w http.ResponseWriter, r *http.Request, name string, page Page) {
	var content bytes.Buffer
	if err := templates().ExecuteTemplate(&content, name, page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	send(w, r, name, content.Bytes())
}

// send answers 304 where the browser has the content already. The name gives its type.
func send(w http.ResponseWriter, r *http.Request, name string, content []byte) {
	w.Header().Set("ETag", strconv.Quote(digest.Of(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// Links are relative, so that a proxy may serve the pages under a prefix.
func pathLink(cluster, path string) string {
	return "path?cluster=" + url.QueryEscape(cluster) + "&path=" + url.QueryEscape(path)
}

func objectLink(cluster string, id resource.ID) string {
	query := url.Values{"cluster": {cluster}, "group": {id.Group}, "kind": {id.Kind}, "namespace": {id.Namespace}, "name": {id.Name}}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return "object?" + query.Encode()
}

// linkWith leads to the same page with one parameter changed, or left out for "".
func linkWith(r *http.Request, key, value string) string {
	query := r.URL.Query()
	if query.Set(key, value); value == "" {
		query.Del(key)
	}
	return "?" + query.Encode()
}
