// Tables leave the page with each cell's type, so that a spreadsheet neither runs =A1 nor makes a date of SEPT2.

const escaped = (text) => text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f]/g, " ").replace(/[&<>"]/g, (mark) => `&#${mark.charCodeAt(0)};`);

function asNumber(cell, numeric) {
  const digits = cell.replace(/,/g, "");
  return numeric && /^[-+]?\d+\.?\d*(e[-+]?\d+)?$/.test(digits) ? Number(digits) : null;
}

function download(blob, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
}

function copyRows(rows, numeric) {
  const typed = (cell, at) =>
    asNumber(cell, numeric[at]) === null
      ? `<td style='mso-number-format:"\\@"' sdnum="1033;0;@" data-sheets-value="${escaped(JSON.stringify({ 1: 2, 2: cell }))}">${escaped(cell)}</td>`
      : `<td>${asNumber(cell, true)}</td>`;
  const bare = (cell, at) => asNumber(cell, numeric[at]) ?? cell.replace(/\s/g, " ").replace(/^(?=\s*[=@+-].)/, "'");
  const fill = (event) => {
    event.clipboardData.setData("text/html", `<table>${rows.map((row) => `<tr>${row.map(typed).join("")}</tr>`).join("")}</table>`);
    event.clipboardData.setData("text/plain", rows.map((row) => row.map(bare).join("\t")).join("\n"));
    event.preventDefault();
  };
  // Unlike navigator.clipboard, this needs no permission and keeps the cells' formats.
  document.addEventListener("copy", fill);
  const done = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return done;
}

async function workbook(rows, numeric) {
  const typed = (cell, at) =>
    asNumber(cell, numeric[at]) === null
      ? `<c t="inlineStr"><is><t xml:space="preserve">${escaped(cell)}</t></is></c>`
      : `<c><v>${asNumber(cell, true)}</v></c>`;
  const schemas = "http://schemas.openxmlformats.org";
  const main = `xmlns="${schemas}/spreadsheetml/2006/main"`;
  const kinds = `${schemas}/officeDocument/2006/relationships`;
  const link = (kind, target) => `<Relationships xmlns="${schemas}/package/2006/relationships"><Relationship Id="r1" Type="${kinds}/${kind}" Target="${target}"/></Relationships>`;
  const part = (name, kind) => `<Override PartName="/xl/${name}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${kind}+xml"/>`;
  return zip({
    "[Content_Types].xml": `<Types xmlns="${schemas}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>${part("workbook", "sheet.main")}${part("worksheets/sheet1", "worksheet")}</Types>`,
    "_rels/.rels": link("officeDocument", "xl/workbook.xml"),
    "xl/workbook.xml": `<workbook ${main} xmlns:r="${kinds}"><sheets><sheet name="Table" sheetId="1" r:id="r1"/></sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": link("worksheet", "worksheets/sheet1.xml"),
    "xl/worksheets/sheet1.xml": `<worksheet ${main}><sheetData>${rows.map((row) => `<row>${row.map(typed).join("")}</row>`).join("")}</sheetData></worksheet>`,
  });
}

// A gzip stream holds all that a zip entry needs: the deflated bytes, then their CRC and the original size.
async function zip(files) {
  const little = (...pairs) => Uint8Array.from(pairs.flatMap(([size, value]) => Array.from({ length: size }, (_, at) => Math.floor(value / 256 ** at) % 256)));
  const entries = [];
  const directory = [];
  for (const [name, text] of Object.entries(files)) {
    const gzip = new Uint8Array(await new Response(new Blob([text]).stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer());
    const [deflated, crc, size] = [gzip.slice(10, -8), gzip.slice(-8, -4), gzip.slice(-4)];
    const [version, deflate, epoch] = [20, 8, 33];
    const header = [little([2, version], [2, 0], [2, deflate], [2, 0], [2, epoch]), crc, little([4, deflated.length]), size, little([2, name.length], [2, 0])];
    directory.push(little([4, 0x02014b50], [2, version]), ...header, little([10, 0], [4, new Blob(entries).size]), name);
    entries.push(little([4, 0x04034b50]), ...header, name, deflated);
  }
  const count = Object.keys(files).length;
  const end = little([4, 0x06054b50], [4, 0], [2, count], [2, count], [4, new Blob(directory).size], [4, new Blob(entries).size], [2, 0]);
  return new Blob([...entries, ...directory, end], { type: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet" });
}
