package state

import "time"

// Renewed returns when this process last renewed the lease, which is the last time that it surely reached the API server.
func (s *Store) Renewed() time.Time {
	s.fence.mu.Lock()
	defer s.fence.mu.Unlock()
	return s.fence.renewed
}
