// One gene's values over the samples, beside those of the known genes.

const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#1a1a1a"];
const MISSING = -128;
const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

function shape(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

class Profiles {
  constructor(packed) {
    Object.assign(this, packed);
    this.steps = new Int8Array(fromBase64(packed.bytes).buffer);
    this.scales = new Float32Array(fromBase64(packed.scales).buffer);
    this.groups = [...new Set(this.columns.group)];
    const known = this.reference.map((row) => this.values(row)).filter(Boolean);
    this.band = known.length < 2 ? null : this.columns.x.map((_, at) => {
      const sorted = known.map((values) => values[at]).filter(isFinite).sort((a, b) => a - b);
      return [sorted[Math.floor(0.25 * (sorted.length - 1))], sorted[Math.ceil(0.75 * (sorted.length - 1))]];
    });
  }

  // Null for a row that the page had no room for.
  values(row) {
    const [place, width] = [this.rows ? this.rows.indexOf(row) : row, this.columns.x.length];
    if (place < 0) return null;
    const [middle, step] = this.scales.subarray(2 * place);
    return Array.from(this.steps.subarray(place * width, (place + 1) * width), (steps) => (steps === MISSING ? NaN : middle + steps * step));
  }

  colour(group) {
    return COLOURS[this.groups.indexOf(group) % COLOURS.length];
  }

  draw(box, values, companions) {
    const { x, group, title, curve } = this.columns;
    const shown = [values, ...companions, ...(this.band ?? [])].flat().filter(isFinite);
    const [low, high] = [Math.min(...shown) - 0.05, Math.max(...shown) + 0.05];
    const [first, last] = [Math.min(...x), Math.max(...x)];
    const short = (text) => (text.length > 22 ? `${text.slice(0, 10)}…${text.slice(-11)}` : text);
    const longest = Math.max(1, ...this.ticks.map(([, text]) => short(text).length));
    const [width, left, bottom] = [box.clientWidth, 52, 230];
    const upright = this.ticks.length * (7 * longest + 8) > width - left;
    const height = bottom + (upright ? 6.6 * longest + 30 : 42);
    const margin = Math.max(14, (width - left) / (2 * new Set(x).size));
    const across = (at) => left + margin + ((at - first) / (last - first || 1)) * (width - left - 2 * margin);
    const up = (value) => bottom - ((value - low) / (high - low)) * (bottom - 10);
    const svg = shape(box, "svg", { width, height });

    const power = 10 ** Math.floor(Math.log10((high - low) / 4));
    const interval = power * [1, 2, 5, 10].find((factor) => factor * power >= (high - low) / 6);
    for (let tick = Math.ceil(low / interval); tick * interval <= high; tick++) {
      const y = up(tick * interval);
      shape(svg, "line", { x1: left, x2: width, y1: y, y2: y, stroke: tick ? "#eee" : "#999" });
      shape(svg, "text", { x: left - 6, y: y + 4, "text-anchor": "end" }, +(tick * interval).toPrecision(6));
    }
    let taken = -Infinity;
    for (const [at, text] of this.ticks) {
      if (across(at) - taken < (upright ? 12 : 7 * longest)) continue;
      taken = across(at);
      const transform = upright ? `translate(${taken + 4} ${bottom + 6}) rotate(-90)` : `translate(${taken} ${bottom + 16})`;
      shape(svg, "text", { transform, "text-anchor": upright ? "end" : "middle" }, short(text));
    }
    shape(svg, "text", { x: (left + width) / 2, y: height - 5, "text-anchor": "middle" }, this.x_label);
    shape(svg, "text", { transform: `translate(12 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, this.y_label);

    const room = Math.min(26, (0.8 * (width - left)) / x.length);
    this.band?.forEach(([lower, upper], at) => {
      if (isFinite(lower)) shape(svg, "rect", { x: across(x[at]) - room / 2, width: room, y: up(upper), height: up(lower) - up(upper) + 1, fill: "#d5dade" });
    });
    // A line stays within one group, and breaks at a gap.
    const line = (ys, wanted) => x.map((_, at) => {
      if (!wanted(at) || !isFinite(ys[at])) return "";
      const joined = at && wanted(at - 1) && group[at - 1] === group[at] && isFinite(ys[at - 1]);
      return `${joined ? "L" : "M"}${across(x[at])} ${up(ys[at])}h0`;
    }).join("");
    for (const other of companions) shape(svg, "path", { d: line(other, () => true), fill: "none", stroke: "#888", "stroke-linecap": "round" });
    for (const name of this.groups) {
      shape(svg, "path", { d: line(values, (at) => curve[at] && group[at] === name), fill: "none", stroke: this.colour(name), "stroke-width": 2 });
    }
    values.forEach((value, at) => {
      if (curve[at] || !isFinite(value)) return;
      const dot = shape(svg, "circle", { cx: across(x[at]), cy: up(value), r: x.length > 60 ? 3 : 4.5, fill: this.colour(group[at]) });
      shape(dot, "title", {}, `${title[at]}: ${value.toFixed(2)}`);
    });
  }
}

function openGene(table, row) {
  const dialog = document.querySelector("dialog");
  const { sentences, choices, slots, profiles } = table.details;
  const chosen = [...fromBase64(choices).subarray(row * slots, (row + 1) * slots)];
  const cell = (name) => table.columns[table.names.indexOf(name)]?.[row] ?? "";
  const values = profiles?.values(row);
  const [box, legend] = [dialog.querySelector(".drawing"), dialog.querySelector(".legend")];
  const key = (mark, colour, text) => {
    const entry = legend.appendChild(document.createElement("span"));
    Object.assign(entry.appendChild(document.createElement("span")), { textContent: mark }).style.color = colour;
    entry.append(` ${text}`);
  };
  dialog.querySelector("h2").textContent = cell("Id") && cell("Id") !== cell("Gene") ? `${cell("Gene")} (${cell("Id")})` : cell("Gene");
  dialog.querySelector(".why").textContent = chosen.map((at) => sentences[at]?.replace(/{(.+?)}/g, (_, name) => cell(name))).join(" ");
  dialog.querySelector(".caption").textContent = !profiles ? "" : values ? profiles.caption : "This page had no room for this gene's profile.";
  box.replaceChildren();
  legend.replaceChildren();
  dialog.showModal();
  if (!values?.some(isFinite)) return;
  const companions = cell(profiles.companions).split(", ").filter(Boolean);
  const rows = companions.flatMap((name) => table.finder.named(name).find((each) => profiles.reference.includes(each)) ?? []);
  profiles.draw(box, values, rows.map((each) => profiles.values(each)).filter(Boolean));
  for (const name of profiles.groups.slice(0, COLOURS.length)) key("●", profiles.colour(name), name || cell("Gene"));
  if (profiles.band) key("■", "#d5dade", "middle half of the known genes");
  if (rows.length) key("—", "#888", companions.join(", "));
}
