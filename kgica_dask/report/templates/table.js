const PRINTED_ROWS = 100;
const SHEET_ROWS = 25;
const FIRST_NAMES = 8;
const unpack = (script) => new Response(new Blob([fromBase64(script.textContent)]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

// A long list of names shows its first few, and unfolds.
function folded(cell) {
  const names = cell.split(", ");
  if (names.length <= FIRST_NAMES + 2) return cell;
  const details = document.createElement("details");
  const summary = details.appendChild(document.createElement("summary"));
  summary.textContent = `${names.slice(0, FIRST_NAMES).join(", ")} and ${names.length - FIRST_NAMES} more`;
  details.append(names.slice(FIRST_NAMES).join(", "));
  return details;
}

class Table {
  // The table whose genes open, if the page has one.
  static genes = null;

  static async load(box) {
    const [columns, details] = await Promise.all([...box.querySelectorAll("script")].map(unpack));
    return new Table(box, columns, details);
  }

  constructor(box, columns, details) {
    Object.assign(this, { box, columns, start: 0, size: Number(box.dataset.rows) });
    this.heads = [...box.querySelectorAll("th")];
    this.names = this.heads.map((head) => head.textContent);
    this.numeric = this.heads.map((head) => head.classList.contains("number"));
    this.finder = new Finder(columns.filter((_, at) => !this.numeric[at]));
    this.order = [...columns[0].keys()];
    if (details) {
      this.details = { ...details, profiles: details.profiles && new Profiles(details.profiles) };
      Table.genes = this;
    }
    const onClick = (button, act) => button.addEventListener("click", () => act(button));
    this.heads.forEach((head, at) => onClick(head, () => this.sort(at)));
    for (const button of box.querySelectorAll("[data-step]")) onClick(button, () => this.show(this.start + this.size * button.dataset.step));
    onClick(box.querySelector(".copy"), (button) => {
      button.textContent = copyRows(this.filtered(), this.numeric) ? "Copied" : "Could not copy";
      setTimeout(() => (button.textContent = "Copy"), 1500);
    });
    onClick(box.querySelector(".download"), async () => {
      const name = box.querySelector("h3").textContent.replace(/\W+/g, "_").replace(/_$/, "");
      download(await workbook(this.filtered(), this.numeric), `${name}.xlsx`);
    });
    box.addEventListener("input", () => this.filter());
  }

  // Every row that passes the filters, and not just those in view.
  filtered() {
    return [this.names, ...this.rows.map((row) => this.columns.map((cells) => cells[row]))];
  }

  sort(at) {
    const ascending = this.heads[at].ariaSort !== "ascending";
    this.heads.forEach((head) => (head.ariaSort = null));
    this.heads[at].ariaSort = ascending ? "ascending" : "descending";
    this.order = sortedRows(this.columns[at], this.numeric[at], ascending ? 1 : -1);
    this.filter();
  }

  filter() {
    const query = this.box.querySelector("[type=search]")?.value.trim();
    const hide = this.box.querySelector("[type=checkbox]:checked");
    const hidden = hide && this.columns[this.names.indexOf(hide.dataset.column)];
    const found = query ? this.finder.find(query) : null;
    this.rows = hidden ? this.order.filter((row) => !hidden[row]) : this.order;
    if (found) {
      // Whatever the order, a row that has the name comes before those that only contain it.
      const others = this.rows.filter((row) => !found.named.has(row) && found.containing.has(row));
      this.rows = this.rows.filter((row) => found.named.has(row)).concat(others);
    }
    const message = this.box.querySelector(".missing");
    if (message) {
      const held = this.columns[0].length < this.box.dataset.total ? " among the rows that this page holds" : "";
      message.hidden = !found?.missing.length;
      message.textContent = `Not found${held}: ${found?.missing.join(", ")}.`;
    }
    this.show(0);
  }

  show(start, size = this.size) {
    this.start = start;
    const body = this.box.querySelector("tbody");
    body.replaceChildren();
    for (const row of this.rows.slice(start, start + size)) {
      const line = body.insertRow();
      this.columns.forEach((cells, at) => {
        const cell = Object.assign(line.insertCell(), { className: this.heads[at].className, title: cells[row] });
        cell.append(this.names[at] === "Gene" ? this.opener(row, cells[row]) : folded(cells[row]));
      });
    }
    const counts = [start + 1, Math.min(start + size, this.rows.length), this.rows.length].map((count) => count.toLocaleString("en"));
    const none = this.columns[0].length ? "Nothing matches" : "No rows";
    this.box.querySelector("output").textContent = this.rows.length ? `Rows ${counts[0]} to ${counts[1]} of ${counts[2]}` : none;
    for (const button of this.box.querySelectorAll("[data-step]")) {
      button.disabled = button.dataset.step < 0 ? start === 0 : start + size >= this.rows.length;
    }
  }

  // The gene's name, as a button if the page knows more about it.
  opener(row, name) {
    const id = this.columns[this.names.indexOf("Id")]?.[row] ?? name;
    const target = this === Table.genes ? row : Table.genes?.finder.named(id)[0];
    if (target === undefined) return name;
    const button = Object.assign(document.createElement("button"), { type: "button", className: "gene", textContent: name });
    button.addEventListener("click", () => openGene(Table.genes, target));
    return button;
  }

  print() {
    this.show(this.start, Math.max(this.size, this.rows.length <= PRINTED_ROWS ? PRINTED_ROWS : SHEET_ROWS));
  }
}
