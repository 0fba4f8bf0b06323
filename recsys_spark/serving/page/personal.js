// The right pane: what the visitor has rated, and the list that follows from it.

import { api, latestOnly } from "./api.js";
import { byId, counted, el, fill } from "./dom.js";
import { model } from "./model.js";
import { action, emptyState, errorState, recommendation, titleLink } from "./parts.js";
import { ratings } from "./ratings.js";
import { stars } from "./stars.js";

const LIST_LENGTH = 10;
const RATINGS_SHOWN = 200;

let listed = new Set();

const notify = (...content) => fill(byId("notice"), content.length && el("div.notice", {}, ...content));
const warn = (error) => notify(el("p.problem", {}, error.message));
const chooseExport = () => byId("export").click();

function showList(items) {
  const rows = items.map(recommendation);
  rows.forEach((row, index) => row.classList.toggle("fresh", !listed.has(items[index].item_id)));
  listed = new Set(items.map((item) => item.item_id));
  fill(byId("recommended"), rows.length ? el("ol.rows", {}, rows) : nothingToList());
}

function nothingToList() {
  if (ratings.entries.size) return emptyState("Nothing left", `You have been through every ${model.noun} there is.`);
  return emptyState(
    `${model.scale ? "Rate" : "Like"} a few ${model.noun}s`,
    "Your list appears here and changes with each one. Every pick says why it was made.",
    model.films && action("Import from Letterboxd or IMDb", chooseExport),
  );
}

const showLatest = latestOnly(showList, (error) => fill(byId("recommended"), errorState(error, refresh)));

function ratedList() {
  const newestFirst = [...ratings.entries.values()].reverse();
  const line = ({ item }, index) =>
    el(
      "li",
      {},
      titleLink(item),
      stars(item, `rated ${index}`),
      el(
        "button.remove",
        {
          type: "button",
          "aria-label": `Forget ${item.title}`,
          "data-focus": `forget ${index}`,
          onclick: () => ratings.remove(item),
        },
        "×",
      ),
    );
  const hidden = newestFirst.length - RATINGS_SHOWN;
  const details = el(
    "details",
    {},
    el("summary", {}, `From ${counted(newestFirst.length, model.scale ? "rating" : "like")}`),
    el("ul", {}, newestFirst.slice(0, RATINGS_SHOWN).map(line), hidden > 0 && el("li.facts", {}, `and ${hidden} more`)),
  );
  details.open = byId("rated").firstChild?.open ?? true;
  return details;
}

function refresh() {
  const count = ratings.entries.size;
  byId("personal-title").textContent = ratings.shared ? "A shared list" : "For you";
  byId("borrowed").hidden = !ratings.shared;
  byId("rated-count").textContent = count;
  for (const id of ["share", "clear", "rated-count"]) byId(id).hidden = !count;
  byId("import").hidden = !count || !model.films;
  fill(byId("rated"), count && ratedList());
  const pairs = [...ratings.entries].map(([item_id, { rating }]) => ({ item_id, rating }));
  showLatest(count ? api.forRatings(pairs, LIST_LENGTH) : Promise.resolve([]));
}

async function importExport(file) {
  notify(el("p", {}, `Reading ${file.name}…`));
  const { matched, unmatched } = await api.matchExport(file);
  ratings.add(matched.map(({ rating, ...item }) => ({ item, rating })));
  notify(
    el("p", {}, `Matched ${matched.length} of ${counted(matched.length + unmatched.length, "title")} in ${file.name}.`),
    unmatched.length > 0 &&
      el(
        "details",
        {},
        el("summary", {}, `${unmatched.length} not in this catalog`),
        el(
          "ul",
          {},
          unmatched.map((title) => el("li", {}, title)),
        ),
      ),
  );
}

function share() {
  const field = el("input", { readonly: "", value: ratings.link, "aria-label": "Link to this list" });
  notify(el("p", {}, "Anyone with this link sees these ratings and their list."), field);
  field.focus();
  field.select();
}

function clear() {
  const before = [...ratings.entries.values()];
  ratings.clear();
  const undo = action("Undo", () => {
    ratings.add(before);
    notify();
  });
  notify(el("p", {}, "Cleared."), undo);
  undo.focus();
}

/** Show the ratings that came with a link, if `fragment` holds some, and otherwise the visitor's own. */
export async function showRatings(fragment = "") {
  try {
    await ratings.load(fragment);
  } catch (error) {
    if (fragment) await showRatings();
    return warn(error);
  }
  const absent = ratings.absent.length;
  if (absent) notify(el("p", {}, `Left out: ${counted(absent, model.noun)} that this model lacks.`));
  else notify();
}

function backToMine() {
  history.replaceState(null, "", location.pathname + location.search);
  showRatings();
}

export function startPersonal() {
  ratings.addEventListener("change", refresh);
  byId("back-to-mine").addEventListener("click", backToMine);
  byId("share").addEventListener("click", share);
  byId("clear").addEventListener("click", clear);
  byId("import").addEventListener("click", chooseExport);
  byId("export").addEventListener("change", async ({ target }) => {
    await importExport(target.files[0]).catch(warn);
    target.value = ""; // so that choosing the same file again is a change
  });
  addEventListener("storage", () => ratings.shared || showRatings()); // another tab has rated something
}
