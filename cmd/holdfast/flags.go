package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/holdfast-gitops/holdfast/internal/logging"
	"github.com/holdfast-gitops/holdfast/internal/secretfile"
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// flagsFromEnvironment sets each flag that the command line left out from HOLDFAST_<FLAG>.
func flagsFromEnvironment(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "HOLDFAST_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed && flag.Name != "version" && flag.Name != "help" {
			if err := flag.Value.Set(value); err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(problems...)
}

// liveSecret returns a function that gives a variable, or what the file that NAME_FILE names holds at that time.
// Secrets are never flags, since those show in every process list.
func liveSecret(name string) (func() string, error) { return secretfile.Text(secretfile.Env(name)) }

// size is a flag for a number of bytes, written as Kubernetes writes it.
type size int64

func (s *size) Type() string   { return "size" }
func (s *size) String() string { return resource.NewQuantity(int64(*s), resource.BinarySI).String() }

func (s *size) Set(text string) error {
	quantity, err := resource.ParseQuantity(strings.TrimSuffix(text, "B"))
	if err != nil || quantity.Sign() <= 0 {
		return errors.New("write a size such as 500Mi or 2Gi")
	}
	*s = size(quantity.Value())
	return nil
}

// output is the -o flag. Its first choice is the default.
type output struct {
	choices []string
	chosen  string
}

func addOutput(flags *pflag.FlagSet, choices ...string) *output {
	o := &output{choices: choices, chosen: choices[0]}
	flags.VarP(o, "output", "o", "output format: "+strings.Join(choices, " or "))
	return o
}

func (o *output) Type() string   { return "format" }
func (o *output) String() string { return o.chosen }
func (o *output) isJSON() bool   { return o.chosen == "json" }

func (o *output) Set(text string) error {
	if text == "table" && o.choices[0] == "text" {
		text = "text"
	}
	if !slices.Contains(o.choices, text) {
		return fmt.Errorf("choose %s", strings.Join(o.choices, " or "))
	}
	o.chosen = text
	return nil
}

type logFlags struct{ level, format string }

func (f *logFlags) register(flags *pflag.FlagSet, level, format string) {
	flags.StringVar(&f.level, "log-level", level, "debug, info, warn or error")
	flags.StringVar(&f.format, "log-format", format, "json, text, or auto for text on a terminal")
}

func (f *logFlags) logger() (*zap.Logger, error) {
	logger, err := logging.New(f.level, f.format)
	if err != nil {
		return nil, usageError{err}
	}
	zap.ReplaceGlobals(logger) // Files of secrets are opened by code that has no logger.
	return logger, nil
}
