// The pieces that both panes and the search box are made of.

import { currentView, linkTo } from "./address.js";
import { counted, el } from "./dom.js";
import { model } from "./model.js";
import { name } from "./names.js";
import { stars } from "./stars.js";

export const VARIETY = 0.5;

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

/** Products often share a name, so a shop's are shown with their ids. */
export const detail = (item) => (model.films ? item.year : item.title !== item.item_id && `id ${item.item_id}`);

/** The server speaks to the list's owner. Anyone else reads "they". */
function reason(item, isOwn) {
  const [, because, cause] = item.reason.match(/^(because you \w+ )(.*)$/s) ?? [null, item.reason];
  const theirs = because.replace(/\byou\b/, "they").replace(/\byour/, "their");
  const words = isOwn ? because : model.scale ? theirs : theirs.replace(/they (liked|rated)/, "they chose");
  return [words, cause && el("em", {}, name({ title: cause }))];
}

export const recommendations = (items, isOwn) =>
  el(
    "ol.rows",
    {},
    items.map((item, index) =>
      el(
        "li.row.pick",
        {},
        cover(item),
        el("div", {}, titleLink(item), " ", facts(detail(item))),
        stars(item, `recommended ${index}`),
        el("span.facts.reason", {}, reason(item, isOwn)),
      ),
    ),
  );

export const explanation = (...sentences) => el("p.explanation", {}, sentences.filter(Boolean).join(" "));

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
