package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var dashboardURL = regexp.MustCompile(`"dashboard","url":"([^"]+)"`)

// Dashboard returns the URL that the daemon has logged, which ends in a slash.
func (d *Daemon) Dashboard() string {
	d.AwaitLog(`"dashboard"`)
	return dashboardURL.FindStringSubmatch(d.Log())[1]
}

// Browser is one tab of a headless Chromium, which can reach loopback only.
type Browser struct {
	env   *Env
	tools *devtools
}

// Browser starts one. The test fails if a page throws, or breaks its own security policy.
func (e *Env) Browser() *Browser {
	b := &Browser{env: e, tools: startChromium(e.T)}
	e.T.Cleanup(func() { assert.Empty(e.T, b.tools.complaints) })
	b.do("Runtime.enable", nil)
	b.do("Log.enable", nil)
	b.do("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	b.do("Browser.grantPermissions", params{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}})
	b.Resize(1100, 700)
	return b
}

func (b *Browser) do(method string, arguments params) {
	b.env.T.Helper()
	_, err := call[struct{}](b.tools, method, arguments)
	require.NoError(b.env.T, err)
}

// Resize sets the size of the viewport.
func (b *Browser) Resize(width, height int) {
	b.do("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// Prefer sets the colour scheme: "light" or "dark".
func (b *Browser) Prefer(scheme string) {
	b.do("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
}

// Open returns once the page and its scripts have loaded.
func (b *Browser) Open(url string) {
	b.env.T.Helper()
	b.do("Page.navigate", params{"url": url})
	b.Await("location.href + ' ' + document.readyState", url+" complete")
}

func (b *Browser) evaluate(expression string) (string, error) {
	reply, err := call[struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}](b.tools, "Runtime.evaluate", params{"expression": "String(" + expression + ")"})
	if reply.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value, err
}

// Eval returns the value of a JavaScript expression, as text.
func (b *Browser) Eval(expression string) string {
	b.env.T.Helper()
	value, err := b.evaluate(expression)
	require.NoError(b.env.T, err)
	return value
}

func (b *Browser) await(expression string, check func(*assert.CollectT, string)) {
	b.env.T.Helper()
	b.env.Eventually(func(c *assert.CollectT) {
		value, err := b.evaluate(expression)
		require.NoError(c, err)
		check(c, value)
	})
}

// Await waits until the expression has the value.
func (b *Browser) Await(expression, want string) {
	b.env.T.Helper()
	b.await(expression, func(c *assert.CollectT, value string) { assert.Equal(c, want, value, expression) })
}

// AwaitText waits until the elements that the selector finds show all the parts. Any white space counts as one blank.
func (b *Browser) AwaitText(selector string, parts ...string) {
	b.env.T.Helper()
	b.await("[...document.querySelectorAll("+strconv.Quote(selector)+")].map(e => e.innerText).join(' ')",
		func(c *assert.CollectT, text string) {
			for _, part := range parts {
				assert.Contains(c, strings.Join(strings.Fields(text), " "), b.env.Expand(part))
			}
		})
}

// Press sends keys by their names, such as "ArrowDown", "Enter" or "/".
func (b *Browser) Press(keys ...string) {
	b.env.T.Helper()
	for _, key := range keys {
		down := params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13, "ArrowDown": 40}[key]}
		if len(key) == 1 {
			down["text"] = key
		} else if key == "Enter" {
			down["text"] = "\r"
		}
		b.do("Input.dispatchKeyEvent", down)
		b.do("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key})
	}
}

// Type presses the key of each character.
func (b *Browser) Type(text string) { b.Press(strings.Split(text, "")...) }

// Clipboard returns what the page has copied.
func (b *Browser) Clipboard() string {
	b.env.T.Helper()
	b.Eval("void navigator.clipboard.readText().then(text => window.clipboard = text)")
	b.Await("typeof window.clipboard", "string")
	defer b.Eval("delete window.clipboard")
	return b.Eval("window.clipboard")
}

// TabTo presses the tab key until the focus is on an element whose text or label has the part.
func (b *Browser) TabTo(part string) {
	b.env.T.Helper()
	for range 100 {
		b.Press("Tab")
		focused := b.Eval("(e => e === document.body ? '' : e.textContent + e.ariaLabel)(document.activeElement)")
		if strings.Contains(focused, b.env.Expand(part)) {
			assert.NotEqual(b.env.T, "none", b.Eval("getComputedStyle(document.activeElement).outlineStyle"), "the focus is not shown")
			return
		}
	}
	require.Fail(b.env.T, "the keyboard does not reach "+part)
}

// Review checks that the page fits a phone and a desktop in both colour schemes, and takes a screenshot of each.
func (b *Browser) Review(name string) {
	b.env.T.Helper()
	for _, screen := range []struct {
		name  string
		width int
	}{{"phone", 390}, {"desktop", 1280}} {
		b.Resize(screen.width, 400)
		height, err := strconv.Atoi(b.Eval("document.documentElement.scrollHeight"))
		require.NoError(b.env.T, err)
		b.Resize(screen.width, min(height, 2400))
		for _, scheme := range []string{"dark", "light"} {
			b.Prefer(scheme)
			excess := b.Eval("(e => e.scrollWidth - e.clientWidth)(document.documentElement)")
			assert.Equal(b.env.T, "0", excess, "%s overflows a %s", name, screen.name)
		}
		b.Screenshot(name + "-" + screen.name)
	}
}

// Screenshot saves NAME-light.png and NAME-dark.png in the folder that HOLDFAST_SCREENSHOTS names, if it names one.
func (b *Browser) Screenshot(name string) {
	b.env.T.Helper()
	folder := os.Getenv("HOLDFAST_SCREENSHOTS")
	if folder == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.Prefer(scheme)
		picture, err := call[struct{ Data []byte }](b.tools, "Page.captureScreenshot", nil)
		require.NoError(b.env.T, err)
		require.NoError(b.env.T, os.WriteFile(filepath.Join(folder, name+"-"+scheme+".png"), picture.Data, 0o600))
	}
}
