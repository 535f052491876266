// Package logging sets up zap, and sends client-go's logs through it.
package logging

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"

	"github.com/holdfast-gitops/holdfast/internal/terminal"
)

const separator = "  "

// New returns the process's logger, which writes to standard error. The format
// is "json", "text", or "auto" for text on a terminal and JSON elsewhere.
func New(level, format string) (*zap.Logger, error) {
	threshold, err := zapcore.ParseLevel(level)
	if err != nil {
		return nil, fmt.Errorf("--log-level %q is not one of debug, info, warn and error", level)
	}
	settings := zap.NewProductionEncoderConfig()
	settings.TimeKey, settings.EncodeTime = "time", zapcore.ISO8601TimeEncoder
	settings.EncodeDuration = zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	var sink io.Writer = terminal.Stderr
	switch {
	case format == "text", format == "auto" && terminal.Stderr.Interactive:
		settings.EncodeTime, settings.ConsoleSeparator = zapcore.TimeEncoderOfLayout("15:04:05"), separator
		settings.EncodeLevel = zapcore.CapitalLevelEncoder
		encoder, sink = zapcore.NewConsoleEncoder(settings), textLog{}
	case format == "json", format == "auto":
		encoder = zapcore.NewJSONEncoder(settings)
	default:
		return nil, fmt.Errorf("--log-format %q is not one of auto, json and text", format)
	}
	logger := zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(sink)), threshold))
	// client-go's verbose levels, which dump request bodies and so Secrets, lie below debug and stay off.
	klog.SetLoggerWithOptions(zapr.NewLogger(logger.Named("client-go")), klog.ContextualLogger(true))
	log.SetFlags(0)
	zap.RedirectStdLog(logger)
	return logger, nil
}

var levelColours = map[string]terminal.Colour{"DEBUG": terminal.Magenta, "INFO": terminal.Blue, "WARN": terminal.Yellow}

// textLog colours the level of each entry, which zap writes in one call as time, level and the rest.
type textLog struct{}

func (textLog) Write(entry []byte) (int, error) {
	clock, rest, _ := strings.Cut(string(entry), separator)
	level, rest, _ := strings.Cut(rest, separator)
	message := terminal.OneLine(strings.TrimSuffix(rest, "\n"))
	terminal.Stderr.Paint(clock+separator, cmp.Or(levelColours[level], terminal.Red), level, separator+message+"\n")
	return len(entry), nil
}
