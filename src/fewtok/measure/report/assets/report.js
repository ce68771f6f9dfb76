"use strict";

function sortBy(header) {
  const table = header.closest("table");
  const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const numeric = header.classList.contains("number");
  const key = (row) => {
    const cell = row.cells[header.cellIndex];
    return numeric ? parseFloat(cell.dataset.value) : cell.textContent;
  };
  const order = (a, b) => {
    if (!numeric) return direction * a.localeCompare(b, undefined, { numeric: true });
    // Missing values go last in either direction.
    return isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : direction * (a - b);
  };
  const body = table.tBodies[0];
  body.append(...[...body.rows].sort((a, b) => order(key(a), key(b))));
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
}

document.addEventListener("click", ({ target }) => {
  const header = target.closest("thead th");
  if (header) sortBy(header);
});

document.addEventListener("input", ({ target }) => {
  if (target.matches(".table input")) {
    const wanted = target.value.trim().toLowerCase();
    for (const row of target.closest(".table").querySelectorAll("tbody tr")) {
      row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
    }
  } else if (target.matches(".choice select")) {
    const options = target.closest(".choice").querySelectorAll(":scope > .option");
    options.forEach((option, place) => (option.hidden = place !== target.selectedIndex));
  }
});
