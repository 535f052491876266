package status

// Check is what `holdfast doctor` has found of one part of an installation. Its JSON form is documented, and a stored format.
type Check struct {
	Cluster string  `json:"cluster,omitempty"`
	Name    string  `json:"name"`
	Result  Verdict `json:"result"`
	Message string  `json:"message"`
	// Next says what to do about it.
	Next string `json:"next,omitempty"`
}

// Verdict is how a check has ended.
type Verdict string

// The verdicts.
const (
	Passed Verdict = "ok"
	// Unused is for what is not set up, and need not be.
	Unused  Verdict = "off"
	Warning Verdict = "warning"
	Failed  Verdict = "failed"
	// Untold is for what could not be checked, and so is not known to work.
	Untold Verdict = "unknown"
)

// IsBad reports whether the installation cannot be called sound with this verdict.
func (v Verdict) IsBad() bool { return v == Failed || v == Untold }
