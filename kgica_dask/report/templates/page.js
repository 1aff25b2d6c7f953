Promise.all([...document.querySelectorAll(".table")].map(Table.load)).then((tables) => {
  tables.forEach((table) => table.filter());
  addEventListener("beforeprint", () => tables.forEach((table) => table.print()));
  addEventListener("afterprint", () => tables.forEach((table) => table.show(table.start)));
});

for (const figure of document.querySelectorAll("figure")) {
  figure.querySelector(".save").addEventListener("click", () => {
    const svg = new XMLSerializer().serializeToString(figure.querySelector("svg"));
    download(new Blob([svg], { type: "image/svg+xml" }), `${figure.id}.svg`);
  });
  figure.querySelector(".enlarge").addEventListener("click", (event) => {
    event.target.ariaPressed = figure.classList.toggle("enlarged");
  });
}

for (const box of document.querySelectorAll(".scroll")) {
  const watcher = new ResizeObserver(() => (box.previousElementSibling.hidden = box.scrollWidth <= box.clientWidth + 1));
  watcher.observe(box);
  watcher.observe(box.firstElementChild);
}

document.querySelector("dialog").addEventListener("click", (event) => {
  const { left, right, top, bottom } = event.currentTarget.getBoundingClientRect();
  const outside = event.clientX < left || event.clientX > right || event.clientY < top || event.clientY > bottom;
  if (outside && event.target === event.currentTarget) event.currentTarget.close();
});
