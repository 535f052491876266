package githubserver

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The limits that GitHub enforces and its OpenAPI description omits.
const (
	maxDescription        = 140
	maxContext            = 255
	maxStatusesPerContext = 1000
	maxTitle              = 256
	maxBody               = 65536
	defaultPageSize       = 30
	maxPageSize           = 100
)

func checkLength(field, text string, limit int) error {
	if utf8.RuneCountInString(text) > limit {
		return fmt.Errorf("%s is longer than %d characters", field, limit)
	}
	return nil
}

func checkNarrow(field, text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return utf8.RuneLen(r) == 4 }) {
		return fmt.Errorf("%s holds 4-byte Unicode", field)
	}
	return nil
}

// passes answers 422 unless every check came out nil.
func (a *api) passes(w http.ResponseWriter, r *http.Request, checks ...error) bool {
	if err := errors.Join(checks...); err != nil {
		a.reject(w, r, http.StatusUnprocessableEntity, err.Error())
		return false
	}
	return true
}

// rateLimit is a time during which every request is turned away.
type rateLimit struct {
	code  int
	until time.Time
	// lasts sets until at the next request, so that no client can miss the limit by being slow.
	lasts   time.Duration
	primary bool
	// announced is set once a client was told, after which asking again is a violation.
	announced bool
}

func (a *api) withinRateLimits(w http.ResponseWriter, r *http.Request) bool {
	now := a.options.Now()
	limit := &a.faults.rateLimit
	if limit.lasts > 0 {
		limit.until, limit.lasts = now.Add(limit.lasts), 0
	}
	if now.Before(limit.until) {
		if limit.announced {
			a.violate(r, "sent before the announced rate limit ended")
		}
		limit.announce(w, now)
		return false
	}
	if r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "/access_tokens") {
		return true
	}
	for window, allowed := range map[time.Duration]int{time.Minute: a.options.WritesPerMinute, time.Hour: a.options.WritesPerHour} {
		if len(a.writes) < allowed {
			continue
		}
		if until := a.writes[len(a.writes)-allowed].Add(window); now.Before(until) {
			a.violate(r, fmt.Sprintf("more than %d writes in %s", allowed, window))
			*limit = rateLimit{code: http.StatusForbidden, until: until}
			limit.announce(w, now)
			return false
		}
	}
	a.writes = append(a.writes, now)
	return true
}

func (l *rateLimit) announce(w http.ResponseWriter, now time.Time) {
	l.announced = true
	if l.primary {
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(l.until.Unix()+1, 10))
		writeError(w, l.code, "the hourly rate limit is used up")
		return
	}
	w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(l.until.Sub(now).Seconds()))))
	writeJSON(w, l.code, object{
		"message": "a secondary rate limit was exceeded",
		// go-github recognises the limit by the end of this address.
		"documentation_url": "/rest#secondary-rate-limits",
	})
}

// paginate returns the page that the request asks for, and links to the others.
func (a *api) paginate(w http.ResponseWriter, r *http.Request, items []object) []object {
	query := r.URL.Query()
	size := min(positive(query, "per_page", defaultPageSize), maxPageSize)
	page := positive(query, "page", 1)
	last := (len(items) + size - 1) / size
	if page > last {
		return []object{}
	}
	var links []string
	link := func(relation string, page int) {
		query.Set("page", strconv.Itoa(page))
		links = append(links, fmt.Sprintf("<%s%s?%s>; rel=%q", a.url, r.URL.Path, query.Encode(), relation))
	}
	if page < last {
		link("next", page+1)
		link("last", last)
	}
	if page > 1 {
		link("prev", page-1)
		link("first", 1)
	}
	if len(links) > 0 {
		w.Header().Set("Link", strings.Join(links, ", "))
	}
	return items[(page-1)*size : min(page*size, len(items))]
}

func positive(query url.Values, name string, fallback int) int {
	if n, err := strconv.Atoi(query.Get(name)); err == nil && n > 0 {
		return n
	}
	return fallback
}
