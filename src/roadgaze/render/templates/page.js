"use strict";

// Missing values stay last in either direction.
function sortRows(table, header) {
  const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const byText = new Intl.Collator(undefined, { numeric: true }).compare;
  const compare = header.classList.contains("number") ? (a, b) => a - b : byText;
  const key = (row) => row.cells[header.cellIndex].dataset.sort;
  const rows = [...table.tBodies[0].rows];
  const known = rows.filter((row) => key(row) !== undefined);
  known.sort((a, b) => sign * compare(key(a), key(b)));
  table.tBodies[0].append(...known, ...rows.filter((row) => key(row) === undefined));
}

for (const header of document.querySelectorAll("table.sortable thead th")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  button.addEventListener("click", () => sortRows(header.closest("table"), header));
  header.append(button);
}

for (const menu of document.querySelectorAll("select[data-chooses]")) {
  const show = () => {
    for (const view of document.querySelectorAll(`[data-view="${menu.dataset.chooses}"]`)) {
      view.hidden = view.dataset.option !== menu.value;
    }
  };
  menu.addEventListener("change", show);
  show();
}
