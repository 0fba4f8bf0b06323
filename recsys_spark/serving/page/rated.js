// The list of what the visitor has rated. Rows are added and removed in place, so it keeps its scroll and focus.

import { api } from "./api.js";
import { byId, counted, el } from "./dom.js";
import { model } from "./model.js";
import { titleLink } from "./parts.js";
import { ratings } from "./ratings.js";
import { knownItems, rate, stars } from "./stars.js";

const [summary, list] = byId("rated").children;
const rows = new Map();
const asked = new Set();

function row(item) {
  const forget = () => rate(item, null);
  return el(
    "li",
    {},
    item.unknown ? el("span.title.facts", {}, item.title) : titleLink(item),
    stars(item, `rated ${item.item_id}`),
    el("button.remove", { type: "button", "aria-label": `Forget ${item.title}`, onclick: forget }, "×"),
  );
}

function removeRow(id) {
  const { element } = rows.get(id);
  const neighbor = element.nextElementSibling ?? element.previousElementSibling;
  if (element.contains(document.activeElement))
    (neighbor?.querySelector(".remove") ?? byId("personal")).focus({ preventScroll: true });
  element.remove();
  rows.delete(id);
}

export function drawRated() {
  const ids = [...ratings.values.keys()];
  byId("rated").hidden = !ids.length;
  summary.textContent = `From ${counted(ids.length, model.choice)}`;
  for (const [id, { item }] of rows) if (!ratings.values.has(id) || item !== knownItems.get(id)) removeRow(id);
  let below = null; // the newest is on top
  for (const id of ids) {
    if (!rows.has(id)) {
      const item = knownItems.get(id);
      rows.set(id, { item, element: row(item ?? { item_id: id, title: `id ${id}`, unknown: true }) });
    }
    const { element } = rows.get(id);
    if (!element.isConnected || element.nextElementSibling !== below) list.insertBefore(element, below);
    below = element;
  }
}

/** Find the titles that the list lacks. Until then, or if that fails, its rows show ids. */
export async function lookUpTitles() {
  const ids = [...ratings.values.keys()].filter((id) => !knownItems.has(id) && !asked.has(id));
  if (!ids.length) return;
  ids.forEach((id) => asked.add(id));
  try {
    const found = new Map((await api.lookup(ids)).map((item) => [item.item_id, item]));
    // The rating is kept, since a later run may have the item again.
    const absent = (id) => ({ item_id: id, title: `id ${id}, no longer in the catalog`, unknown: true });
    for (const id of ids) knownItems.set(id, found.get(id) ?? absent(id));
  } finally {
    ids.forEach((id) => asked.delete(id));
  }
  drawRated();
}
