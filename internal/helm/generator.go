package helm

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/holdfast-gitops/holdfast/internal/gotemplate"
)

// The template functions that give another result each time. A value of one in keyedByArguments
// is made anew when its arguments change; that of one in keyedBySite stays even then.
var (
	keyedBySite      = []string{"randAlphaNum", "randAlpha", "randNumeric", "randAscii", "randBytes", "uuidv4", "now"}
	keyedByArguments = []string{
		"randInt", "shuffle", "bcrypt", "htpasswd", "encryptAES", "genPrivateKey",
		"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
	}
)

// maxRetired bounds the values that are kept although no template asks for them, for the sake of a git revert.
const maxRetired = 256 << 10

// muchLater changes a time in whatever format it is printed.
const muchLater = (400*24+1)*time.Hour + time.Minute + time.Second

// Value is the result of one call of such a function. Its JSON form is a stored format.
type Value struct {
	Call
	Result json.RawMessage `json:"result"`
	// Retired says that the last render did not use it.
	Retired bool `json:"retired,omitempty"`
	// Since is the revision of the release for which it was made, if that is known.
	Since int `json:"since,omitempty"`
}

// Call tells one call from the others in a way that outlasts edits to the chart.
type Call struct {
	Namespace string `json:"namespace"`
	Release   string `json:"release"`
	Chart     string `json:"chart"`
	// Generation is that of the options, so that to take it back brings its values back.
	Generation string `json:"generation,omitempty"`
	Site
	Function string `json:"function"`
	// Arguments is a digest.
	Arguments string `json:"arguments,omitempty"`
	// Number counts the calls that are alike in all else.
	Number int `json:"number,omitempty"`
	// Revision is set where the value stands in for the call's lasting one during that revision alone.
	Revision int `json:"revision,omitempty"`
}

func (c Call) at(revision int) Call {
	c.Revision = revision
	return c
}

// Generator makes charts' random values the same in every render.
type Generator struct {
	// Load returns the values of earlier renders. It is called when a chart first needs one.
	Load func() ([]Value, error)
	// A new Generation makes all values anew, and a new CertificateGeneration only certificates.
	Generation, CertificateGeneration string

	loaded bool
	stored []Value
	used   []Value
}

// Values returns what to store for the next render, or nil if no chart asked for any.
func (g *Generator) Values() []Value {
	values, room := slices.Clone(g.used), maxRetired
	renewals := map[Call]int{}
	for _, value := range g.stored {
		if value.Retired = true; !slices.ContainsFunc(g.used, value.isSameCall) {
			if renewals[value.at(0)]++; value.Revision != 0 && renewals[value.at(0)] > keptRevisions {
				continue
			}
			if room -= len(value.Result); room >= 0 {
				values = append(values, value)
			}
		}
	}
	return values
}

func (v Value) isSameCall(other Value) bool { return v.Call == other.Call }

// Secrets lists the texts that must not be shown. Certificates and times may be.
func (g *Generator) Secrets() (secrets []string) {
	for _, value := range g.used {
		var text string
		var pair struct{ Key string }
		if json.Unmarshal(value.Result, &pair) == nil {
			secrets = append(secrets, pair.Key)
		} else if json.Unmarshal(value.Result, &text) == nil && value.Function != "now" {
			secrets = append(secrets, text)
		}
	}
	return secrets
}

// calls follows the renders of one release.
type calls struct {
	*Generator
	// release has the fields of a Call that name it.
	release  Call
	revision Revision
	tracker  *tracker
	// asked holds the calls of the last render, and made those of them that had no value yet.
	asked, made []Value
	// renewing lists the calls that get a value for this revision alone. While that is tried out, the others have the pinned ones.
	renewing []Call
	pinned   []Value
	// clockShift makes the time differ between renders that are to differ.
	clockShift time.Duration
}

// functions starts a render.
func (c *calls) functions() template.FuncMap {
	c.asked, c.made = nil, nil
	clear(c.tracker.counts)
	functions := template.FuncMap{trackFunction: c.tracker.enter, "keys": gotemplate.SortedKeys, "values": gotemplate.SortedValues}
	originals := sprig.TxtFuncMap()
	originals["now"] = func() time.Time { return time.Now().UTC().Add(c.clockShift) }
	for _, name := range slices.Concat(keyedBySite, keyedByArguments) {
		functions[name] = c.memoized(name, reflect.ValueOf(originals[name]))
	}
	return functions
}

// memoized works by reflection, since sprig does not export the type of its certificates.
func (c *calls) memoized(name string, original reflect.Value) any {
	return reflect.MakeFunc(original.Type(), func(arguments []reflect.Value) []reflect.Value {
		results := make([]reflect.Value, original.Type().NumOut())
		for i := range results {
			results[i] = reflect.New(original.Type().Out(i)).Elem()
		}
		value := c.recall(c.identify(name, arguments))
		if json.Unmarshal(value.Result, results[0].Addr().Interface()) != nil {
			results, value.Since = original.Call(arguments), c.revision.Number
			value.Result, _ = json.Marshal(results[0].Interface()) // Texts, numbers, times and certificates all encode.
			c.made = append(c.made, value)
		}
		c.note(value)
		return results
	}).Interface()
}

// recall returns the call's value, which has no result if it is to be made.
func (c *calls) recall(call Call) Value {
	known := slices.Concat(c.asked, c.pinned, c.used, c.storedValues())
	find := func(call Call) Value {
		if i := slices.IndexFunc(known, Value{Call: call}.isSameCall); i >= 0 {
			return Value{Call: call, Result: known[i].Result, Since: known[i].Since}
		}
		return Value{Call: call}
	}
	lasting, renewed := find(call), find(call.at(c.revision.Number))
	switch {
	case renewed.Result != nil || slices.Contains(c.renewing, call):
		if lasting.Result != nil {
			c.note(lasting) // A rollback to the first revision needs it.
		}
		return renewed
	case c.revision.New && lasting.Since != c.revision.Number && lasting.isDue(time.Now()):
		return Value{Call: call}
	}
	return lasting
}

func (c *calls) note(value Value) {
	if !slices.ContainsFunc(c.asked, value.isSameCall) {
		c.asked = append(c.asked, value)
	}
}

// storedValues panics, which is how a template function without an error result fails its render.
func (c *calls) storedValues() []Value {
	if !c.loaded {
		stored, err := c.Load()
		if err != nil {
			panic(err)
		}
		c.stored, c.loaded = stored, true
	}
	return c.stored
}

func (c *calls) identify(name string, arguments []reflect.Value) Call {
	call := c.release
	call.Site, call.Function, call.Generation = c.tracker.current, name, c.Generation
	if c.CertificateGeneration != "" && (strings.HasPrefix(name, "genCA") || strings.Contains(name, "Cert")) {
		call.Generation += " " + c.CertificateGeneration
	}
	for _, argument := range arguments {
		if slices.Contains(keyedByArguments, name) {
			call.Arguments = shortDigest(fmt.Sprint(call.Arguments, " ", argument))
		}
	}
	number := c.tracker.counts[call]
	c.tracker.counts[call]++
	call.Number = number
	return call
}

// similarity says how probable it is that a call is an earlier one after an edit or a renaming. At zero it is not.
func (c Call) similarity(old Call) (points int) {
	sameName := path.Base(c.File) == path.Base(old.File)
	if c.Namespace != old.Namespace || c.Generation != old.Generation ||
		c.Function != old.Function || c.Arguments != old.Arguments || c.Loop != old.Loop ||
		c.Release != old.Release && c.Chart != old.Chart || c.Label != old.Label && !sameName {
		return 0
	}
	// Each counts for more than all after it.
	for _, same := range []bool{
		c.Label == old.Label, sameName, c.Key == old.Key && c.Variable == old.Variable, c.Object == old.Object,
		c.File == old.File, c.Release == old.Release, c.Ordinal == old.Ordinal, c.Number == old.Number,
	} {
		if points *= 2; same {
			points++
		}
	}
	return points
}

// inheritValues gives the calls that had no value those of the most alike that have just vanished. It reports whether any got one.
func (c *calls) inheritValues() (found bool) {
	type pair struct{ made, old, similarity int }
	var pairs []pair
	for i, old := range c.stored {
		if old.Retired || old.Revision != 0 || slices.ContainsFunc(slices.Concat(c.asked, c.used), old.isSameCall) {
			continue
		}
		for j, made := range c.made {
			if similarity := made.similarity(old.Call); similarity > 0 {
				pairs = append(pairs, pair{j, i, similarity})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return b.similarity - a.similarity })
	inherited := map[int]bool{}
	for _, p := range pairs {
		if !inherited[p.made] && !c.stored[p.old].Retired {
			inherited[p.made], c.stored[p.old].Retired, found = true, true, true
			heir := c.stored[p.old]
			heir.Call = c.made[p.made].Call
			c.stored = append(c.stored, heir)
		}
	}
	return found
}

// discard has the next render differ in every value that this one made up, and reports whether there was any.
func (c *calls) discard() bool {
	c.clockShift = muchLater
	return len(c.made) > 0
}

func (c *calls) keep() { c.used = append(c.used, c.asked...) }
