// The right pane: what the visitor has rated, and the list that follows from it.

import { api, latestOnly } from "./api.js";
import { byId, counted, el, fill } from "./dom.js";
import { linkFor } from "./links.js";
import { model } from "./model.js";
import { VARIETY, action, emptyState, errorState, recommendations } from "./parts.js";
import { drawRated, lookUpTitles } from "./rated.js";
import { ratings } from "./ratings.js";
import { knownItems } from "./stars.js";

const LIST_LENGTH = 10;
const NOT_IMPORTED = {
  unmatched: "not in this catalog",
  unrated: "with no rating",
  not_films: "games, series or episodes",
};

const varied = byId("own-varied").control;
let listed = new Set();

const notify = (...content) => fill(byId("notice"), content.length && el("div.notice", {}, ...content));
const warn = (error, remedy) => notify(el("p.problem", {}, error.message), remedy);
const chooseExport = () => byId("export").click();

function showList(items) {
  const list = recommendations(items, true);
  items.forEach((item, index) => list.children[index].classList.toggle("fresh", !listed.has(item.item_id)));
  listed = new Set(items.map((item) => item.item_id));
  fill(byId("recommended"), items.length ? list : nothingToList());
}

function nothingToList() {
  if (ratings.values.size) return emptyState("Nothing left", `You have been through every ${model.noun} there is.`);
  return emptyState(
    `${model.scale ? "Rate" : "Like"} a few ${model.noun}s`,
    "Your list appears here and changes with each one. Every pick says why it was made.",
    model.films && action("Import from Letterboxd or IMDb", chooseExport),
  );
}

const showLatest = latestOnly(byId("recommended"), showList, (error) =>
  fill(byId("recommended"), errorState(error, refresh)),
);

const showLink = latestOnly(
  byId("sharing"),
  (link) => {
    byId("link").value = link;
    byId("copy").textContent = "Copy";
  },
  warn,
);
let linkIsReady;

/** The latest undo of each kind. Taking one shows the one before it. */
function drawUndos() {
  const latest = new Map(ratings.undos.map((undo) => [undo.kind, undo]));
  const line = ({ id, kind, label }) =>
    el(
      "p.undo",
      {},
      el("span", {}, label),
      el("button.action", { type: "button", "data-focus": `undo ${kind}`, onclick: () => ratings.undo(id) }, "Undo"),
      el("button.remove", { type: "button", "aria-label": "Dismiss", onclick: () => ratings.forgetUndos(kind) }, "×"),
    );
  fill(byId("undo"), [...latest.values()].map(line));
}

function refresh() {
  const pairs = [...ratings.values];
  byId("rated-count").textContent = pairs.length;
  for (const id of ["share", "clear", "rated-count", "own-varied"]) byId(id).hidden = !pairs.length;
  byId("import").hidden = !pairs.length || !model.films;
  byId("sharing").hidden ||= !pairs.length;
  drawRated();
  drawUndos();
  linkIsReady = showLink(linkFor(pairs));
  lookUpTitles().catch((error) => warn(error, action("Try again", retry)));
  const options = { n: LIST_LENGTH, diversity: varied.checked ? VARIETY : 0 };
  showLatest(pairs.length ? api.forRatings(pairs, options) : Promise.resolve([]));
}

function retry() {
  notify();
  refresh();
}

/** Take in many ratings, with an undo that says what that changed. */
export function addRatings(pairs, source) {
  return ratings.edit(pairs, "import", (changes) => {
    const replaced = changes.filter(([, before]) => before !== null).length;
    return `From ${source}: ${counted(changes.length - replaced, `new ${model.choice}`)}, and ${replaced} of yours changed.`;
  });
}

async function importExport(file) {
  notify(el("p", {}, `Reading ${file.name}…`));
  const found = await api.matchExport(file);
  const { matched, unmatched } = found;
  for (const item of matched) if (!knownItems.has(item.item_id)) knownItems.set(item.item_id, item);
  const changes = addRatings(
    matched.map((item) => [item.item_id, item.rating]),
    file.name,
  );
  const titles = (group) => found[group].map((title) => el("li", {}, title));
  const leftOut = ([group, why]) =>
    found[group].length > 0 &&
    el("details", {}, el("summary", {}, `${found[group].length} ${why}`), el("ul", {}, titles(group)));
  const total = counted(matched.length + unmatched.length, "title");
  notify(
    el("p", {}, `Matched ${matched.length} of ${total} in ${file.name}.`, !changes.length && " Nothing changed."),
    Object.entries(NOT_IMPORTED).map(leftOut),
  );
}

async function toggleSharing() {
  await linkIsReady;
  byId("share").ariaExpanded = byId("sharing").hidden;
  byId("sharing").hidden = !byId("sharing").hidden;
  byId("copy").focus();
}

async function copyLink() {
  await linkIsReady;
  byId("link").select();
  // Unlike navigator.clipboard, this also works on a server that is reached without TLS.
  byId("copy").textContent = document.execCommand("copy") ? "Copied" : "Now copy the selected link";
  byId("copy").focus();
}

function clear() {
  const removals = [...ratings.values.keys()].map((id) => [id, null]);
  ratings.edit(removals, "clear", (changes) => `Cleared ${counted(changes.length, model.choice)}.`);
  notify();
  byId("undo").querySelector("[data-focus='undo clear']")?.focus();
}

export function startPersonal() {
  ratings.addEventListener("change", refresh);
  varied.addEventListener("change", refresh);
  byId("share").addEventListener("click", toggleSharing);
  byId("copy").addEventListener("click", copyLink);
  byId("clear").addEventListener("click", clear);
  byId("import").addEventListener("click", chooseExport);
  byId("export").addEventListener("change", async ({ target }) => {
    await importExport(target.files[0]).catch(warn);
    target.value = ""; // so that choosing the same file again is a change
  });
  addEventListener("storage", () => ratings.load()); // another tab has changed something
  ratings.load();
}
