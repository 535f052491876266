package render

import (
	"context"
	"fmt"
	"sync"

	"github.com/holdfast-gitops/holdfast/internal/sops"
)

// keyring holds the keys of Options.
type keyring struct {
	age      []AgeKey
	services sops.Keys
	// mayChange says that an age key has a FileFunc.
	mayChange bool
	// err fails every decryption, since New cannot.
	err error
}

func newKeyring(options Options) *keyring {
	k := &keyring{age: options.AgeKeys}
	for _, key := range options.AgeKeys {
		k.mayChange = k.mayChange || key.FileFunc != nil
	}
	for _, key := range options.ServiceKeys {
		if err := k.services.AddService(key.Paths, key.Name); err != nil {
			k.err = fmt.Errorf("one of the service keys cannot be used: %w", err)
		}
	}
	return k
}

// unwrapFor returns what opens the data keys of one render. It reads no key before the first is needed.
func (k *keyring) unwrapFor(request Request) func(context.Context, sops.Demand) ([]byte, error) {
	load := sync.OnceValues(func() (sops.Ring, error) { return k.ringFor(request) })
	return func(ctx context.Context, demand sops.Demand) ([]byte, error) {
		ring, err := load()
		if err != nil {
			return nil, err
		}
		return ring.Open(ctx, demand)
	}
}

func (k *keyring) ringFor(request Request) (none sops.Ring, _ error) {
	if request.Surroundings.NoDecrypt {
		return none, ErrEncrypted
	} else if k.err != nil {
		return none, k.err
	}
	var keys sops.Keys
	for _, key := range k.age {
		if err := keys.Add(key.Paths, current(key.File, key.FileFunc)()); err != nil {
			return none, fmt.Errorf("one of the age keys cannot be used: %w", err)
		}
	}
	keys.Include(&k.services)
	ring := keys.For(request.Path, request.Confinement)
	if request.Recipe != nil {
		return ring.WithSecret(request.Recipe.Keys)
	}
	return ring, nil
}

// current chooses between an option's content and the function that replaces it.
func current(fixed []byte, changing func() []byte) func() []byte {
	if changing != nil {
		return changing
	}
	return func() []byte { return fixed }
}
