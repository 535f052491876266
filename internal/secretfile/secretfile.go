// Package secretfile keeps a secret in step with the file that holds it, so that replacing the file needs no restart.
// The file is read when the secret is used. Nothing runs in between.
package secretfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// settling is how long new content must stay the same. Half a token looks like a whole one.
	settling = 50 * time.Millisecond
	// grace is how long a file may be unusable before that counts as meant.
	grace = time.Minute
)

// Source says where a secret is: in File, or else in Content.
type Source struct {
	// Setting is the flag or variable that errors name.
	Setting string
	File    string
	Content []byte
}

// File is the file that a flag names. Without a name, it has no content.
func File(flag, name string) Source { return Source{Setting: flag, File: name} }

// Env is a variable, or else the file that NAME_FILE names.
func Env(name string) Source {
	if value, file := os.Getenv(name), os.Getenv(name+"_FILE"); value != "" || file == "" {
		return Source{Setting: name, Content: []byte(value)}
	}
	return File(name+"_FILE", os.Getenv(name+"_FILE"))
}

// IsSet reports whether there is a file or content.
func (s Source) IsSet() bool { return s.File != "" || len(s.Content) > 0 }

// pipes has, by name, what was read from files such as /dev/stdin, which give their content only once.
var pipes sync.Map

// Read returns what the source holds now.
func (s Source) Read() ([]byte, error) {
	if s.File == "" {
		return s.Content, nil
	}
	if kept, ok := pipes.Load(s.File); ok {
		return kept.([]byte), nil
	}
	content, err := os.ReadFile(s.File)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Setting, err)
	}
	if info, err := os.Stat(s.File); err == nil && !info.Mode().IsRegular() {
		pipes.Store(s.File, content)
	}
	return content, nil
}

// Value is what was last made of some sources. It is safe for concurrent use.
type Value[T any] struct {
	sources []Source
	parse   func([][]byte) (T, error)

	mu    sync.Mutex
	value T
	// good is what value was made of, and refused what parse last turned down, with refusal.
	good, refused [][]byte
	refusal       error
	// unusableSince is zero while the files hold the value.
	unusableSince time.Time
}

// Load reads a source, and fails if it cannot be read or parsed now. Parse must not quote the content in its errors.
func Load[T any](source Source, parse func([]byte) (T, error)) (*Value[T], error) {
	return LoadAll([]Source{source}, func(contents [][]byte) (T, error) { return parse(contents[0]) })
}

// LoadAll is Load for a secret of several parts that must fit each other, such as a key and its passphrase.
func LoadAll[T any](sources []Source, parse func([][]byte) (T, error)) (_ *Value[T], err error) {
	v := &Value[T]{sources: sources, parse: parse}
	if v.good, err = v.read(); err != nil {
		return nil, err
	}
	if v.value, err = parse(v.good); err != nil {
		return nil, err
	}
	return v, nil
}

// Text returns a function that gives the source's present text, without the newline that editors and kubectl leave.
func Text(source Source) (func() string, error) {
	value, err := Load(source, func(content []byte) (string, error) { return strings.TrimSpace(string(content)), nil })
	if err != nil {
		return nil, err
	}
	return value.Get, nil
}

// Get returns the present value. While a file is missing, emptied, still being written or not valid,
// that is the last good one, and the process's logger is told once.
func (v *Value[T]) Get() T {
	value, _ := v.Strict()
	return value
}

// Strict is Get with an error once a file has been unusable for a minute.
// It is for lists of whom to trust, which people also empty or delete to withdraw that trust.
func (v *Value[T]) Strict() (T, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	err := v.refresh()
	if err == nil {
		v.unusableSince = time.Time{}
		return v.value, nil
	}
	if v.unusableSince.IsZero() {
		v.unusableSince = v.changedAt()
		zap.L().Warn("a replaced file cannot be used, so what it held before stays in use", zap.Error(err))
	}
	if time.Since(v.unusableSince) >= grace {
		return v.value, err
	}
	return v.value, nil
}

// changedAt returns when a file was last written or removed, which may be long before it is used.
func (v *Value[T]) changedAt() (last time.Time) {
	for _, source := range v.sources {
		info, err := os.Stat(source.File)
		if err != nil && source.File != "" {
			info, err = os.Stat(filepath.Dir(source.File))
		}
		if err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	if now := time.Now(); last.IsZero() || last.After(now) {
		return now
	}
	return last
}

func (v *Value[T]) refresh() error {
	contents, err := v.read()
	switch {
	case err != nil || same(contents, v.good):
		return err
	case same(contents, v.refused):
		return v.refusal
	}
	if contents, err = v.settled(contents); err != nil {
		return err
	}
	value, err := v.parseReplaced(contents)
	if err != nil {
		v.refused, v.refusal = contents, err
		return err
	}
	v.value, v.good = value, contents
	return nil
}

// settled reads until two readings agree.
func (v *Value[T]) settled(last [][]byte) ([][]byte, error) {
	for range 10 {
		time.Sleep(settling)
		contents, err := v.read()
		if err != nil || same(contents, last) {
			return contents, err
		}
		last = contents
	}
	return nil, fmt.Errorf("%s: the file keeps changing", v.sources[0].Setting)
}

func (v *Value[T]) parseReplaced(contents [][]byte) (none T, _ error) {
	for i, source := range v.sources {
		if len(bytes.TrimSpace(contents[i])) == 0 && len(bytes.TrimSpace(v.good[i])) > 0 {
			return none, fmt.Errorf("%s: %s is empty", source.Setting, source.File)
		}
	}
	return v.parse(contents)
}

func (v *Value[T]) read() (contents [][]byte, err error) {
	contents = make([][]byte, len(v.sources))
	for i, source := range v.sources {
		if contents[i], err = source.Read(); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

func same(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }
