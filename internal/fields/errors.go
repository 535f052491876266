package fields

type rewordedError struct {
	text  string
	cause error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.cause }

// Reword returns an error that wraps the cause, and shows the text in place of the cause's own.
func Reword(cause error, text string) error { return &rewordedError{text, cause} }

// MaskError shows a server's refusal without the sensitive values that it quotes from the objects. It returns nil for nil.
func MaskError(err error, objects ...Object) error {
	if err == nil {
		return nil
	}
	return Reword(err, MaskText(err.Error(), objects...))
}
