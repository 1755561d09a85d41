"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const steps = all(".step");
for (const control of all(".scripted")) control.hidden = false;

// Requests. A long run's come as deltas (see durable/requests.py), and are laid out when opened.

const pieces = new Map();
for (const [id, delta] of JSON.parse(byId("deltas").textContent)) {
  const expand = (one) => (typeof one === "string" ? one : pieces.get(one[0]).slice(one[1], one[2]));
  pieces.set(id, delta.flatMap(expand));
}

function partsOf(holder) {
  const parts = [];
  for (const piece of pieces.get(Number(holder.dataset.request))) {
    if (piece[0] === "=") parts.push([piece.slice(1), ""]);
    else parts.at(-1)[1] += piece.slice(1);
  }
  return parts;
}

function layOut(holder) {
  if (holder.firstElementChild) return;
  for (const [label, text] of partsOf(holder)) {
    const block = byId("part").content.firstElementChild.cloneNode(true);
    block.querySelector("h3").textContent = label;
    block.querySelector("pre").textContent = text;
    holder.append(block);
  }
}

// Search. Everything is counted, but only what is open gets marks, which cost more.

const areas = all(".searched, [data-request]").map((element) => ({ element, hits: 0, marks: null }));
const SEPARATORS = "[\\s:=\"']+";
let pattern = null;
let current = -1;

function textNodes({ element }) {
  const skipped = element.dataset.request ? ".hits" : ".hits, [data-request]";
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) {
    if (!walker.currentNode.parentElement.closest(skipped)) nodes.push(walker.currentNode);
  }
  return nodes;
}

function textOf(area) {
  if (area.element.dataset.request) return partsOf(area.element).flat().filter(Boolean).join("\n");
  return (area.text ??= textNodes(area).map((node) => node.data).join("\n"));
}

// A field is found with its value however it is written: score 4, score: 4, "score": 4.
function patternFor(query) {
  const words = query.split(new RegExp(SEPARATORS)).filter(Boolean);
  const escaped = (words.length ? words : [query]).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return query ? new RegExp(escaped.join(SEPARATORS), "gi") : null;
}

// Gives the area a list of marks for each hit, which may span a field's name and its value.
function mark(area) {
  if (area.marks || !area.hits) return;
  const nodes = textNodes(area);
  const text = nodes.map((node) => node.data).join("\n");
  const found = [...text.matchAll(pattern)];
  area.marks = found.map(() => []);
  let index = nodes.length - 1;
  let offset = text.length - nodes[index].length;
  // From the end, so that splitting a node moves nothing that is still to be marked.
  for (const [number, hit] of [...found.entries()].reverse()) {
    for (;;) {
      const node = nodes[index];
      const from = Math.max(hit.index - offset, 0);
      const to = Math.min(hit.index + hit[0].length - offset, node.length);
      if (from < to && node.data.slice(from, to).trim()) {
        node.splitText(to);
        const inside = node.splitText(from);
        const element = document.createElement("mark");
        inside.replaceWith(element);
        element.append(inside);
        area.marks[number].unshift(element);
      }
      if (offset <= hit.index) break;
      offset -= nodes[--index].length + 1;
    }
  }
}

function unmark(area) {
  if (!area.marks) return;
  for (const element of area.marks.flat()) element.replaceWith(...element.childNodes);
  area.element.normalize();
  area.marks = null;
}

function showWhatIsOpen() {
  for (const area of areas) {
    const { element } = area;
    const isOpen = !element.closest("details:not([open])");
    if (isOpen && element.dataset.request) layOut(element);
    if (isOpen || (area.hits && element.querySelector("summary")?.textContent.match(pattern))) mark(area);
  }
}

function search() {
  pattern = patternFor(byId("filter").value.trim());
  const hitsIn = new Map(steps.map((step) => [step, 0]));
  for (const area of areas) {
    unmark(area);
    area.hits = pattern ? (textOf(area).match(pattern)?.length ?? 0) : 0;
    const step = area.element.closest(".step");
    if (step) hitsIn.set(step, hitsIn.get(step) + area.hits);
  }
  for (const [step, hits] of hitsIn) {
    step.querySelector(".hits").textContent = hits ? `${hits} found` : "";
    step.classList.toggle("found", hits > 0);
  }
  // A step stays in view above what was found inside it.
  for (const step of steps) step.parentElement.hidden = !!pattern && !step.parentElement.querySelector(".found");
  byId("nothing").hidden = steps.some((step) => !step.parentElement.hidden);
  current = -1;
  showWhatIsOpen();
  showCount();
}

const totalHits = () => areas.reduce((sum, area) => sum + area.hits, 0);

function showCount() {
  const total = totalHits();
  const count = current >= 0 ? `${current + 1} of ${total}` : `${total} ${total === 1 ? "match" : "matches"}`;
  byId("count").textContent = pattern ? count : "";
  byId("previous").disabled = byId("next").disabled = !total;
}

function goToHit(direction) {
  const total = totalHits();
  if (!total) return;
  current = (Math.max(current, direction < 0 ? 0 : -1) + direction + total) % total;
  let number = current;
  const area = areas.find(({ hits }) => number < hits || ((number -= hits), false));
  if (area.element.dataset.request) layOut(area.element);
  mark(area);
  for (const element of all("mark.current")) element.classList.remove("current");
  const marks = area.marks[number];
  for (const element of marks) element.classList.add("current");
  for (let outer = marks[0]; outer; outer = outer.parentElement) if (outer.matches("details")) outer.open = true;
  marks[0]?.scrollIntoView({ block: "center" });
  showCount();
}

// Sorting. Rows move among their siblings, so that each stays under its own step.

function sort(button) {
  const table = button.closest(".sortable");
  const key = button.dataset.sort;
  for (const other of all("[data-sort]", table)) other.setAttribute("aria-pressed", other === button);
  const value = (row) => Number(row.dataset[key]) * (key === "order" ? 1 : -1);
  for (const row of all("[data-order]", table).sort((a, b) => value(a) - value(b) || a.dataset.order - b.dataset.order)) {
    row.parentElement.append(row);
  }
  const places = new Map(all(".searched, [data-request]").map((element, place) => [element, place]));
  areas.sort((a, b) => places.get(a.element) - places.get(b.element));
}

function reveal(hash) {
  const step = steps.find((one) => `#${one.id}` === hash);
  if (!step) return;
  if (step.closest("[hidden]")) {
    byId("filter").value = "";
    search();
  }
  step.open = true;
}

function toggleAll({ target }) {
  const open = target.textContent === "Open all";
  for (const step of steps) step.open = open && !step.closest("[hidden]");
  target.textContent = open ? "Close all" : "Open all";
}

// Opening all steps at once makes an event for each.
let pending;
document.addEventListener("toggle", () => {
  clearTimeout(pending);
  pending = setTimeout(showWhatIsOpen);
}, true);
byId("filter").addEventListener("input", search);
byId("filter").addEventListener("keydown", (event) => event.key === "Enter" && goToHit(event.shiftKey ? -1 : 1));
byId("previous").addEventListener("click", () => goToHit(-1));
byId("next").addEventListener("click", () => goToHit(1));
byId("toggle").addEventListener("click", toggleAll);
for (const button of all("[data-sort]")) button.addEventListener("click", () => sort(button));
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href")));
window.addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
