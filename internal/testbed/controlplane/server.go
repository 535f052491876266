package controlplane

import "context"

// StartServer runs another of the test bed's programs in dir, which gets its log, and waits until ready returns nil.
func StartServer(ctx context.Context, dir, name string, ready func(context.Context) error, args ...string) (stop func(), err error) {
	p, err := startProcess(dir, name, args...)
	if err != nil {
		return nil, err
	}
	if err := p.waitUntil(ctx, ready); err != nil {
		p.kill()
		return nil, err
	}
	return p.kill, nil
}
