package audit

import (
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/holdfast-gitops/holdfast/internal/fields"
)

// Withholding returns a logger that leaves out what any message, text or error quotes from the cluster.
func Withholding(log *zap.Logger) *zap.Logger {
	return log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return withholding{core} }))
}

type withholding struct{ zapcore.Core }

func (w withholding) With(details []zap.Field) zapcore.Core {
	return withholding{w.Core.With(withheld(details))}
}

func (w withholding) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !w.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, w)
}

func (w withholding) Write(entry zapcore.Entry, details []zap.Field) error {
	entry.Message = fields.Withhold(entry.Message)
	return w.Core.Write(entry, withheld(details))
}

func withheld(details []zap.Field) []zap.Field {
	details = slices.Clone(details)
	for i, detail := range details {
		text := detail.String
		if err, isError := detail.Interface.(error); isError {
			text = err.Error()
		}
		if fields.HasQuote(text) {
			details[i] = zap.String(detail.Key, fields.Withhold(text))
		}
	}
	return details
}
