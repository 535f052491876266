package secretfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Transport trusts the system's authorities, and those that a file holds at the time of each request.
type Transport struct{ current *Value[*http.Transport] }

// Trusting takes certificates in PEM form. A source that is not set adds none.
func Trusting(authorities Source) (*Transport, error) {
	var last *http.Transport
	current, err := Load(authorities, func(bundle []byte) (_ *http.Transport, err error) {
		config := &tls.Config{MinVersion: tls.VersionTLS12}
		if len(bundle) > 0 {
			if config.RootCAs, err = pool(authorities.Setting, bundle); err != nil {
				return nil, err
			}
		}
		if last != nil {
			last.CloseIdleConnections()
		}
		last = &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSClientConfig: config, IdleConnTimeout: 90 * time.Second,
		}
		return last, nil
	})
	if err != nil {
		return nil, err
	}
	return &Transport{current: current}, nil
}

func pool(setting string, bundle []byte) (*x509.CertPool, error) {
	authorities, err := x509.SystemCertPool()
	if err != nil {
		authorities = x509.NewCertPool()
	}
	switch {
	case !authorities.AppendCertsFromPEM(bundle):
		return nil, fmt.Errorf("%s holds no PEM certificate", setting)
	case bytes.Count(bundle, []byte("-----BEGIN ")) != bytes.Count(bundle, []byte("-----END ")):
		return nil, fmt.Errorf("%s holds a certificate that is cut short; write the whole file again", setting)
	}
	return authorities, nil
}

// RoundTrip sends one request.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.current.Get().RoundTrip(request)
}

// CloseIdleConnections is what an http.Client calls for its own method of that name.
func (t *Transport) CloseIdleConnections() { t.current.Get().CloseIdleConnections() }
