// Shows the parts of the report that belong to the chosen settings. It computes no statistic.
const report = JSON.parse(document.getElementById("report").textContent);
const slots = [...document.querySelectorAll("[data-slot]")];
const opening = Object.fromEntries(Object.entries(report.controls).map(([name, own]) => [name, own.opening]));
const packs = new Map();
const sorting = new Map(); // by table name: the column and direction last chosen
const undrawn = new Set();
let state = { ...opening };
let section = null; // the one that was last gone to
let turn = 0;

function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
const index = await unpack(report.index);

const position = (name, settings = state) => report.controls[name].values.indexOf(settings[name]);

function place(slot, settings = state) {
  const controls = slot.dataset.controls.split(",").filter(Boolean);
  return index[[slot.dataset.slot, ...controls.map((name) => position(name, settings))].join(",")];
}

async function fragment([pack, at]) {
  if (!packs.has(pack)) packs.set(pack, unpack(report.packs[pack]));
  return (await packs.get(pack))[at];
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function table(heads, rows) {
  const head = element("tr", {}, ...heads.map((text) => element("th", { scope: "col" }, text)));
  const body = rows.map((cells) => element("tr", {}, ...cells));
  const whole = element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
  return element("div", { className: "scroll", tabIndex: 0 }, whole);
}

// Settings and the address

function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const known = [...asked].filter(([name, value]) => Object.hasOwn(opening, name) && report.controls[name].values.includes(value));
  state = { ...opening, ...Object.fromEntries(known) };
  keepToWhatIsHeld("cell");
  keepDatasetsToModality();
  const wanted = asked.get("section") ?? location.hash.slice(1);
  section = [...document.querySelectorAll("section")].find(({ id }) => id === wanted)?.id ?? null;
  if (known.length + (section ? 1 : 0) < [...asked].length) {
    document.getElementById("notice").textContent = "This page lacks part of what the address asks for, and shows the rest.";
  }
}

function keepDatasetsToModality() {
  const modalities = new Map(report.modalities);
  const options = [...document.querySelectorAll("select[name=dataset] option")];
  for (const option of options) option.hidden = option.disabled = Boolean(state.modality) && modalities.get(option.value) !== state.modality;
  if (options.find(({ value }) => value === state.dataset)?.disabled) state.dataset = options.find(({ disabled }) => !disabled).value;
}

function address(section) {
  const changed = Object.entries(state).filter(([name, value]) => value !== opening[name]);
  return "#" + new URLSearchParams(section ? [...changed, ["section", section]] : changed);
}

const shellWord = (text) => (/^[\w-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function keepToWhatIsHeld(chosen) {
  const notice = document.getElementById("notice");
  notice.textContent = "";
  if (place(slots[0])) return;
  const flags = ["cell", "metric", "modality", "failures", "test"].filter((name) => state[name] !== opening[name]);
  notice.textContent =
    `To keep it small, this page lacks that combination, so another control went back. For a page that opens with it, ` +
    `add this to the command that made it: ${flags.map((name) => `--${name} ${shellWord(state[name])}`).join(" ")}`;
  // Undo one other choice if that is enough, and otherwise as many as it takes.
  const others = ["metric", "test", "modality", "cell"].filter((name) => name !== chosen);
  const enough = others.find((name) => place(slots[0], { ...state, [name]: opening[name] }));
  for (const name of enough ? [enough] : others) if (!place(slots[0])) state[name] = opening[name];
}

async function show() {
  const mine = ++turn;
  document.body.setAttribute("aria-busy", "true");
  const places = slots.map((slot) => place(slot));
  const pieces = await Promise.all(places.map((found) => (found ? fragment(found) : "")));
  if (mine !== turn) return;
  for (const select of document.querySelectorAll("select")) select.value = state[select.name];
  slots.forEach((slot, at) => {
    if (slot.dataset.shown !== String(places[at])) fill(slot, pieces[at]);
    slot.dataset.shown = String(places[at]);
  });
  for (const link of document.querySelectorAll("nav a")) {
    const part = document.getElementById((link.dataset.section ??= link.hash.slice(1)));
    const own = [...part.querySelectorAll("[data-slot]")];
    part.hidden = link.hidden = own.length > 0 && own.every((slot) => !slot.children.length && !slot.dataset.ifEmpty);
    link.href = address(part.id);
  }
  showPair();
  document.body.dataset.settings = address();
  await drawAll(mine);
}

function fill(slot, html) {
  const heights = new Map([...slot.querySelectorAll("figure")].map((old) => [old.dataset.name, old.querySelector(".chart").offsetHeight]));
  const opened = [...slot.querySelectorAll("details.folded[open] > summary")].map((title) => title.textContent);
  for (const old of slot.querySelectorAll("figure")) old.drawing?.finalize();
  slot.innerHTML = html; // escaped when the report was written
  for (const title of slot.querySelectorAll("details.folded > summary")) title.parentNode.open = opened.includes(title.textContent);
  for (const figure of slot.querySelectorAll("figure")) {
    figure.querySelector(".chart").style.minHeight = `${heights.get(figure.dataset.name) ?? 0}px`; // or the page jumps
    undrawn.add(figure);
  }
  for (const own of slot.querySelectorAll("table.sortable")) if (sorting.has(own.dataset.name)) sort(own);
}

// Figures

const specOf = (figure) => JSON.parse(figure.querySelector("script").textContent);

async function drawAll(mine) {
  const distance = (figure) => Math.abs(figure.getBoundingClientRect().top - innerHeight / 3);
  while (undrawn.size) {
    await new Promise((resolve) => setTimeout(resolve)); // tables are painted first, and controls stay alive
    if (mine !== turn) return;
    for (const figure of undrawn) if (!figure.isConnected) undrawn.delete(figure);
    const [nearest] = [...undrawn].sort((one, other) => distance(one) - distance(other));
    if (undrawn.delete(nearest)) await draw(nearest);
  }
  if (mine === turn) document.body.removeAttribute("aria-busy");
}

async function draw(figure) {
  const spec = specOf(figure);
  const holder = figure.querySelector(".chart");
  if (holder.clientWidth < 500) {
    spec.params[0].value = true; // narrow
    spec.config.axis.labelFontSize = 10; // so that names stay whole on a phone
    // A legend starts where the plot does, so names on the left leave it room for one column.
    const hasNames = spec.usermeta.pinned || spec.layer.some(({ encoding }) => encoding.y?.type === "nominal");
    for (const { encoding } of spec.layer) if (encoding.color?.legend) encoding.color.legend.columns = encoding.color.legend.columns < 4 || hasNames ? 1 : 2;
  }
  if (spec.usermeta.fluid) {
    spec.width = Math.min(holder.clientWidth, 760);
    spec.autosize = { type: "fit-x", contains: "padding" };
  }
  const target = element("div");
  figure.drawing?.finalize();
  figure.drawing = await vegaEmbed(target, spec, { mode: "vega-lite", actions: false, renderer: "svg", ast: true });
  holder.replaceChildren(target);
  holder.style.minHeight = "";
  if (spec.usermeta.pinned) pinNames(holder, figure.drawing.view);
}

// Lays a copy of a map's left edge over it, which stays in view as it scrolls sideways.
function pinNames(holder, view) {
  const edge = element("div", { className: "names", ariaHidden: "true" }, holder.querySelector("svg").cloneNode(true));
  edge.style.width = `${view.origin()[0] + view.padding().left}px`;
  holder.append(edge);
  holder.classList.add("pinned");
}

function showNumbers(details) {
  const rows = specOf(details.closest("figure")).data.values;
  const names = Object.keys(rows[0] ?? {}).filter((name) => !report.aids.includes(name));
  const text = (value) => (Array.isArray(value) ? value.join(", ") : String(value ?? "-"));
  details.append(table(names, rows.map((row) => names.map((name) => element("td", {}, text(row[name]))))));
}

// Head to head

function showPair() {
  const holder = document.querySelector(".pair");
  if (!holder) return;
  const { sentences, datasets, scores, places } = JSON.parse(holder.nextElementSibling.textContent);
  const [one, other] = [position("one"), position("other")];
  const sentence = sentences[`${Math.min(one, other)},${Math.max(one, other)}`];
  const otherwise = one === other ? "Choose two different models." : "On no dataset here have both finished every fold.";
  holder.replaceChildren(element("p", {}, sentence ?? otherwise));
  if (!sentence || datasets.length < 2) return;
  const score = (own, rival, at) => {
    const better = places[own][at] && places[own][at] < places[rival][at];
    return element("td", { className: better ? "number better" : "number" }, scores[own][at]);
  };
  const rows = datasets.map(([name, metric], at) => [
    element("th", { scope: "row" }, name),
    score(one, other, at),
    score(other, one, at),
    element("td", {}, metric),
  ]);
  holder.append(table(["Dataset", state.one, state.other, "Metric"], rows));
  const scrolls = rows.length > 10 ? `The table scrolls: it has ${rows.length} rows. ` : "";
  holder.append(element("p", { className: "note" }, `${scrolls}The better mean score is in bold, however small the gap.`));
}

// Sorting

function sort(own) {
  const { title, descending } = sorting.get(own.dataset.name);
  const heads = [...own.tHead.rows[0].cells];
  const column = heads.findIndex((head) => head.textContent === title);
  if (column < 0) return;
  for (const head of heads) head.removeAttribute("aria-sort");
  heads[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  const numeric = heads[column].classList.contains("number");
  const key = (row) => {
    const cell = row.cells[column];
    return numeric ? parseFloat(cell.dataset.order ?? cell.textContent.replaceAll(",", "")) : cell.textContent;
  };
  const rows = [...own.tBodies[0].rows].map((row) => [key(row), row]);
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  rows.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || (descending ? compare(b, a) : compare(a, b)) || 0);
  own.tBodies[0].append(...rows.map(([, row]) => row));
}

// Events

document.addEventListener("change", ({ target }) => {
  state[target.name] = target.value;
  keepToWhatIsHeld(target.name);
  keepDatasetsToModality();
  history.replaceState(null, "", address(section));
  show();
});

document.addEventListener("click", ({ target }) => {
  // A link to the address that is already shown changes no hash.
  if (target.closest("nav a")?.hash === location.hash) followAddress();
  const head = target.closest("table.sortable thead th");
  if (!head) return;
  const before = head.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : head.classList.contains("number");
  sorting.set(head.closest("table").dataset.name, { title: head.textContent, descending });
  sort(head.closest("table"));
});

document.addEventListener("toggle", ({ target }) => target.matches(".numbers[open]:not(:has(table))") && showNumbers(target), true);

async function followAddress() {
  readAddress();
  const part = section && document.getElementById(section);
  part?.focus({ preventScroll: true }); // so that Tab goes on from there
  part?.scrollIntoView();
  await show();
  part?.scrollIntoView();
}
addEventListener("hashchange", followAddress);

let width = innerWidth;
addEventListener("resize", () => {
  if (width === (width = innerWidth)) return;
  for (const figure of document.querySelectorAll("figure")) undrawn.add(figure);
  show();
});

await followAddress();
