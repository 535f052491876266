// "/" goes to the filter, and the arrows, Home and End move through a table's links.

// seek returns the first link that pick finds from element on, going by step.
function seek(element, step, pick) {
  for (; element; element = element[step]) {
    const link = pick(element)?.querySelector("a");
    if (link) return link;
  }
}

function destination(key, cell) {
  const row = cell.parentElement, inColumn = (other) => other.cells[cell.cellIndex], itself = (other) => other;
  switch (key) {
    case "ArrowDown": return seek(row.nextElementSibling, "nextElementSibling", inColumn);
    case "ArrowUp": return seek(row.previousElementSibling, "previousElementSibling", inColumn);
    case "ArrowRight": return seek(cell.nextElementSibling, "nextElementSibling", itself);
    case "ArrowLeft": return seek(cell.previousElementSibling, "previousElementSibling", itself);
    case "Home": return seek(row.parentElement.firstElementChild, "nextElementSibling", inColumn);
    case "End": return seek(row.parentElement.lastElementChild, "previousElementSibling", inColumn);
  }
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const cell = event.target.closest("tbody td, tbody th");
  let next;
  if (event.target.matches("input")) next = event.key === "ArrowDown" && document.querySelector("tbody a, .timeline a, .picture a");
  else if (event.key === "/") next = document.querySelector("input[type=search]");
  else if (cell) next = destination(event.key, cell);
  if (next) {
    event.preventDefault();
    next.focus({ preventScroll: true });
    if (event.key === "/") next.select();
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
});
