"use strict";

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// Row numbers in the order of one column. Blank cells come last either way, and ties keep the table's order.
function sortedRows(cells, numeric, sign) {
  const keys = numeric ? cells.map((cell) => parseFloat(cell.replace(/[,<]/g, ""))) : cells;
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  return [...cells.keys()].sort((a, b) => !cells[a] - !cells[b] || sign * compare(keys[a], keys[b]) || a - b);
}

// Rows in which a cell is one of the listed names come first, then those in which a cell contains the whole query.
function matchingRows(rows, names, query) {
  const terms = new Set(query.toLowerCase().split(/[\s,;]+/).filter(Boolean));
  if (!terms.size) return rows;
  const phrase = query.trim().toLowerCase();
  const found = (row) => names.findIndex((cells) => terms.has(cells[row]));
  const whole = names.flatMap((_, column) => rows.filter((row) => found(row) === column));
  return whole.concat(rows.filter((row) => found(row) < 0 && names.some((cells) => cells[row].includes(phrase))));
}

async function activate(box) {
  const columns = await unpack(box.querySelector("script").textContent);
  const heads = [...box.querySelectorAll("th")];
  const numeric = heads.map((head) => head.classList.contains("number"));
  const names = columns.filter((_, at) => !numeric[at]).map((cells) => cells.map((cell) => cell.toLowerCase()));
  const search = box.querySelector("[type=search]");
  const hide = box.querySelector("[type=checkbox]");
  const hidden = hide && columns[heads.findIndex((head) => head.textContent === hide.dataset.column)];
  const size = Number(box.querySelector(".pager").dataset.rows);
  const [previous, next] = box.querySelectorAll(".pager button");
  let order = [...columns[0].keys()];
  let rows = order;
  let start = 0;

  function show() {
    const body = box.querySelector("tbody");
    body.replaceChildren();
    for (const row of rows.slice(start, start + size)) {
      const line = body.insertRow();
      columns.forEach((cells, at) => {
        const cell = line.insertCell();
        cell.textContent = cell.title = cells[row];
        cell.className = heads[at].className;
      });
    }
    const [first, last, all] = [start + 1, Math.min(start + size, rows.length), rows.length].map((n) => n.toLocaleString("en"));
    box.querySelector("output").textContent = rows.length ? `${first} to ${last} of ${all}` : "Nothing matches";
    previous.disabled = start === 0;
    next.disabled = start + size >= rows.length;
  }

  function filter() {
    rows = matchingRows(hide?.checked ? order.filter((row) => !hidden[row]) : order, names, search.value);
    if (heads.some((head) => head.ariaSort)) {
      const kept = new Set(rows);
      rows = order.filter((row) => kept.has(row));
    }
    start = 0;
    show();
  }

  heads.forEach((head, at) =>
    head.addEventListener("click", () => {
      const ascending = head.ariaSort !== "ascending";
      heads.forEach((each) => (each.ariaSort = null));
      head.ariaSort = ascending ? "ascending" : "descending";
      order = sortedRows(columns[at], numeric[at], ascending ? 1 : -1);
      filter();
    }),
  );
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      start += size * button.dataset.step;
      show();
    });
  }
  box.addEventListener("input", filter);
  filter();
}

document.querySelectorAll(".table:has(> script)").forEach(activate);

for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector(".save").addEventListener("click", () => {
    const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    link.download = `${figure.id}.svg`;
    link.click();
  });
}
