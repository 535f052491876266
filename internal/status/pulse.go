package status

import "time"

// Pulse is what changes while nothing is deployed. It rides on the renewals of the lease, so it costs no write. Its times
// are by the holder's clock, and its JSON form is a stored format.
type Pulse struct {
	// Fetched is when Git was last read without an error.
	Fetched time.Time `json:"fetched,omitzero"`
	// Delivery is the last one that the webhook took, and Refused the last that it did not.
	Delivery *Delivery `json:"delivery,omitempty"`
	Refused  *Delivery `json:"refused,omitempty"`
}

// Delivery is how the webhook answered a request.
type Delivery struct {
	Time    time.Time `json:"time"`
	Code    int       `json:"code"`
	Message string    `json:"message,omitempty"`
}

// Note takes in a delivery.
func (p *Pulse) Note(delivery Delivery) {
	if delivery.Code < 300 {
		p.Delivery = &delivery
	} else {
		p.Refused = &delivery
	}
}

// Merge takes from another process's pulse what is newer.
func (p *Pulse) Merge(other Pulse) {
	if other.Fetched.After(p.Fetched) {
		p.Fetched = other.Fetched
	}
	p.Delivery, p.Refused = later(p.Delivery, other.Delivery), later(p.Refused, other.Refused)
}

func later(a, b *Delivery) *Delivery {
	if a == nil || b != nil && b.Time.After(a.Time) {
		return b
	}
	return a
}
