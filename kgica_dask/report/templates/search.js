// Case, spaces and underscores make no difference: "E2F targets" finds HALLMARK_E2F_TARGETS.
const plain = (text) => text.toLowerCase().replace(/[\s_]+/g, " ").trim();

class Finder {
  constructor(columns) {
    this.columns = columns.map((cells) => cells.map(plain));
    // For each column, the rows of each name. A cell may join several, as in "DKC1 /// SNORA56".
    this.indexes = this.columns.map((cells) => {
      const index = new Map();
      cells.forEach((cell, row) => {
        for (const name of new Set([cell, ...cell.split(/ ?(?:\/\/\/|[,;|]) ?/)])) {
          index.get(name)?.push(row) ?? index.set(name, [row]);
        }
      });
      return index;
    });
  }

  // A gene's own row, and not the rows that mention it in a later column.
  named(name) {
    return this.indexes.find((index) => index.has(plain(name)))?.get(plain(name)) ?? [];
  }

  // The rows that the query names, those that only contain it, and the names that no row has.
  find(query) {
    const phrase = plain(query);
    const names = this.named(query).length ? [query] : [...new Set(query.split(/[\s,;]+/).filter(Boolean))];
    const missing = names.filter((name) => !this.named(name).length);
    const containing = new Set();
    if (names.length === 1 || missing.length) {
      for (const cells of this.columns) cells.forEach((cell, row) => cell.includes(phrase) && containing.add(row));
    }
    if (missing.length && containing.size) return { named: new Set(), containing, missing: [] };
    return { named: new Set(names.flatMap((name) => this.named(name))), containing, missing };
  }
}

// Row numbers in the order of one column. Blank cells come last either way, and ties keep the table's order.
function sortedRows(cells, numeric, sign) {
  const keys = numeric ? cells.map((cell) => parseFloat(cell.replace(/[,<]/g, ""))) : cells;
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  return [...cells.keys()].sort((a, b) => !cells[a] - !cells[b] || sign * compare(keys[a], keys[b]) || a - b);
}
