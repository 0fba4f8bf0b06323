// Search as you type: a combobox that arrows, Enter and Escape steer. "/" jumps to it.

import { go, linkTo } from "./address.js";
import { api, latestOnly } from "./api.js";
import { byId, counted, el } from "./dom.js";
import { model } from "./model.js";
import { name } from "./names.js";
import { cover, detail, facts, popularity } from "./parts.js";

const input = byId("query");
const list = byId("matches");
let matches = [];
let active = 0;
let searching;

function option(item, index) {
  const hasTwin = model.films && matches.some((other) => other !== item && other.title === item.title);
  return el(
    "li",
    { id: `match-${index}`, role: "option", onclick: () => choose(item), onpointermove: () => activate(index) },
    cover(item),
    el(
      "div.about",
      {},
      el("span.title", {}, name(item)),
      facts(detail(item), popularity(item), hasTwin && `id ${item.item_id}`),
    ),
  );
}

function show(found, messageIfNone) {
  matches = found;
  list.replaceChildren(...(found.length ? found.map(option) : [el("li.none", { role: "alert" }, messageIfNone)]));
  expand(Boolean(input.value.trim()) && document.activeElement === input);
  activate(0);
}

function expand(open) {
  list.hidden = !open;
  input.setAttribute("aria-expanded", open);
}

function activate(index) {
  active = index;
  input.setAttribute("aria-activedescendant", matches.length ? `match-${index}` : "");
  matches.forEach((_, position) => list.children[position].setAttribute("aria-selected", position === index));
  list.children[index].scrollIntoView({ block: "nearest" });
}

function choose(item) {
  input.value = "";
  search();
  go(linkTo({ item: item.item_id }));
  byId("explore").focus({ preventScroll: true });
}

const showLatest = latestOnly(
  input.form,
  (found) => show(found, `No title or id matches “${input.value.trim()}”. Try fewer words.`),
  (error) => show([], error.message),
);

function search() {
  const query = input.value.trim();
  searching = showLatest(query ? api.search(query) : Promise.resolve([]));
}

function steer(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") expand(false);
  if (!step || !matches.length) return;
  event.preventDefault();
  expand(true);
  activate((active + step + matches.length) % matches.length);
}

export function startSearch() {
  input.placeholder = `Search ${counted(model.n_items, model.noun)}`;
  input.addEventListener("input", search);
  input.addEventListener("focus", search);
  input.addEventListener("keydown", steer);
  input.addEventListener("blur", () => expand(false));
  // Otherwise the input loses focus, and the list closes, before the click lands.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  input.form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await searching; // a quick Enter means the best match of what was typed, not of its first letters
    if (matches.length) choose(matches[active]);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    input.focus();
  });
}
