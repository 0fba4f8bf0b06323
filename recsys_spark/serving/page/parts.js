// The pieces that both panes and the search box are made of.

import { currentView, linkTo } from "./address.js";
import { counted, el } from "./dom.js";
import { model } from "./model.js";
import { ratings } from "./ratings.js";
import { stars } from "./stars.js";

/** "Matrix, The (1999)" reads "The Matrix". The year is shown beside it. */
export function name({ title, year }) {
  if (!model.films) return title;
  const bare = title.replace(` (${year})`, "");
  return bare.replace(/^(.+?), (The|An?)(?=$| \()/, "$2 $1");
}

/** There are no pictures to show, so each item gets its initial on a color of its own. */
export function cover(item) {
  const hue = [...item.title].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 360, 7);
  const initial =
    name(item)
      .replace(/^(The|An?) /, "")
      .match(/[\p{L}\p{N}]/u)?.[0] ?? "·";
  return el("span.cover", { style: `--hue: ${hue}`, "aria-hidden": true }, initial.toUpperCase());
}

export const titleLink = (item) =>
  el("a.title", { href: linkTo({ item: item.item_id, by: currentView().by }) }, name(item));

export const facts = (...parts) => el("span.facts", {}, parts.filter(Boolean).join(" · "));

export const popularity = (item) => (item.rating_count ? counted(item.rating_count, model.event) : null);

export const average = (item) =>
  model.scale && item.mean_rating != null ? `${item.mean_rating.toFixed(1)} average` : null;

/** The server's reason ends in a title as the catalog has it. One of the visitor's own is shown by its `name`. */
function reason(item) {
  const cause = ratings.entries.get(item.because_id)?.item;
  const start = cause ? item.reason.lastIndexOf(cause.title) : -1;
  return start < 0 ? [item.reason] : [item.reason.slice(0, start), el("em", {}, name(cause))];
}

export const recommendation = (item, index) =>
  el(
    "li.row.pick",
    {},
    cover(item),
    el("div", {}, titleLink(item), " ", facts(item.year)),
    stars(item, `recommended ${index}`),
    el("span.facts.reason", {}, reason(item)),
  );

export const action = (label, onclick) => el("button.action", { type: "button", onclick }, label);

export const emptyState = (heading, explanation, remedy) =>
  el("div.state", {}, el("h3", {}, heading), el("p", {}, explanation), remedy);

export function errorState(error, retry) {
  const [heading, remedy] =
    error.status === 404 || error.status === 422
      ? ["That is not here", el("a.action", { href: "./" }, "Back to the start")]
      : ["That did not load", action("Try again", retry)];
  const state = emptyState(heading, error.message, remedy);
  state.setAttribute("role", "alert");
  return state;
}
