// Keeps the page current: asks for it again, and patches in what differs, so that
// focus, selection and scroll stay. A tab that is not shown asks for nothing.

const pause = 2000, longestPause = 15000, typingPause = 60, timeout = 20000;
const main = document.querySelector("main"), indicator = document.getElementById("live");
let timer, request, etag = "", lastSuccess = new Date();

const keyOf = (node) => node.nodeName + " " + (node.dataset?.key ?? "");

function patch(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const spare = Map.groupBy(node.childNodes, keyOf);
  const children = [...wanted.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  arrange(node, children);
}

// Moving an element costs it its focus and its place as the scroll anchor, so few are moved.
function arrange(parent, children) {
  const wantedAt = new Map(children.map((child, i) => [child, i]));
  let next = parent.firstChild;
  for (const child of children) {
    // One that has gone down the list is taken out, rather than all others moved above it.
    while (next && next !== child && child.parentNode === parent && wantedAt.get(next) > (wantedAt.get(next.nextSibling) ?? Infinity)) {
      const displaced = next;
      next = next.nextSibling;
      displaced.remove();
    }
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html"), focused = document.activeElement;
  patch(main, page.querySelector("main"));
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

function indicate(text, stale) {
  if (indicator.textContent !== text) indicator.textContent = text;
  document.body.classList.toggle("stale", stale);
}

// The daemon may answer with what it last knew of a cluster that does not.
const indicateAnswer = () => indicate(main.querySelector("[data-stale]") ? "Stale" : "Live", false);

function schedule(delay) {
  clearTimeout(timer);
  request?.abort();
  if (!document.hidden) timer = setTimeout(refresh, delay);
}

async function refresh() {
  const { signal } = (request = new AbortController()), started = performance.now();
  try {
    const response = await fetch(location.href, {
      headers: etag ? { "If-None-Match": etag } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(timeout)]),
    });
    if (response.status !== 304) {
      if (!response.ok) throw new Error(response.statusText);
      show(await response.text());
      etag = response.headers.get("ETag");
    }
    lastSuccess = new Date();
    indicateAnswer();
  } catch {
    if (signal.aborted) return;
    indicate(`No answer since ${lastSuccess.toISOString().slice(11, 19)} UTC`, true);
  }
  // A page that is costly to make is asked for less often.
  schedule(Math.min(Math.max(pause, 10 * (performance.now() - started)), longestPause));
}

function go(search, delay) {
  history.replaceState(null, "", search === "?" ? location.pathname : search);
  schedule(delay);
}

function filter(event) {
  event.preventDefault();
  const filled = [...new FormData(event.target.closest("form"))].filter(([, value]) => value !== "");
  go("?" + new URLSearchParams(filled), typingPause);
}

main.addEventListener("input", filter);
main.addEventListener("submit", filter);
main.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.search, 0);
});
document.addEventListener("visibilitychange", () => schedule(0));
indicateAnswer();
schedule(pause);
