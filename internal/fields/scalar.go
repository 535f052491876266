package fields

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// sameScalar is strict equality of two JSON scalars; maps and lists are never the same.
func sameScalar(a, b any) bool {
	switch a := a.(type) {
	case nil, string, bool:
		return a == b
	case int64:
		return a == b || float64(a) == b
	case float64:
		whole, isWhole := b.(int64)
		return a == b || isWhole && a == float64(whole)
	}
	return false
}

// sameLeaf also accepts another spelling of a quantity or a duration, which
// typed clients write back, but only where the field's name says it is one.
func (w *walker) sameLeaf(path Path, before, after any) bool {
	switch {
	case sameScalar(before, after):
		return true
	case isSealed(before):
		return w.Sealer.Opens(before, after)
	case before == nil || after == nil || isFreeText(path):
		return false
	case isQuantity(path):
		a, errA := parseQuantity(before)
		b, errB := parseQuantity(after)
		return errA == nil && errB == nil && a.Cmp(b) == 0
	case isDuration(path):
		a, errA := time.ParseDuration(fmt.Sprint(before))
		b, errB := time.ParseDuration(fmt.Sprint(after))
		return errA == nil && errB == nil && a == b
	}
	return false
}

func parseQuantity(value any) (resource.Quantity, error) {
	text := fmt.Sprint(value)
	// Comparing a huge exponent takes time and memory without bound.
	if _, exponent, found := strings.Cut(strings.ToLower(text), "e"); found && len(exponent) > 3 {
		return resource.Quantity{}, resource.ErrSuffix
	}
	return resource.ParseQuantity(text)
}

func isFreeText(path Path) bool {
	return len(path) > 1 && slices.Contains([]string{"data", "labels", "annotations", "matchLabels", "nodeSelector"}, path[len(path)-2].key)
}

func isQuantity(path Path) bool {
	if len(path) > 1 && slices.Contains([]string{"limits", "requests", "hard", "capacity", "overhead"}, path[len(path)-2].key) {
		return true
	}
	return hasSuffix(path.LastKey(), "cpu", "memory", "storage", "size", "sizelimit", "averagevalue")
}

func isDuration(path Path) bool {
	return hasSuffix(path.LastKey(), "duration", "interval", "timeout", "period", "renewbefore")
}

func hasSuffix(key string, suffixes ...string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}
