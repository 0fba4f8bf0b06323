// One item, and its neighbors with the evidence for each.

import { currentView, linkTo } from "./address.js";
import { api } from "./api.js";
import { capitalized, counted, el } from "./dom.js";
import { model } from "./model.js";
import { name } from "./names.js";
import { average, cover, detail, emptyState, explanation, facts, popularity, titleLink } from "./parts.js";
import { stars } from "./stars.js";

const TERMS_SHOWN = 4; // of each field

const imdbLink = (id) => `https://www.imdb.com/title/tt${id.replace(/\D/g, "").padStart(7, "0")}/`;

const itemHeader = (item) =>
  el(
    "header.subject",
    {},
    cover(item),
    el(
      "div",
      {},
      el("h1", {}, name(item)),
      facts(detail(item), popularity(item) ?? (model.n_ratings && `no ${model.event}s yet`), average(item)),
      el(
        "div.tags",
        {},
        item.genres.map((genre) => el("a", { href: linkTo({ ...currentView(), genre }) }, genre)),
        item.imdb_id && el("a.external", { href: imdbLink(item.imdb_id), target: "_blank", rel: "noreferrer" }, "IMDb"),
      ),
      stars(item, "subject"),
    ),
  );

const sources = () =>
  Object.entries({ hybrid: "Both", ratings: model.scale ? "Ratings" : "People", content: "Content" }).filter(
    ([source]) => source in model.neighbors,
  );

const meaning = (by) =>
  ({
    ratings: `${capitalized(model.noun)}s that the same people ${model.scale ? "rated alike" : "chose"}.`,
    content: `${capitalized(model.noun)}s that the catalog describes alike.`,
    hybrid: `What the same people ${model.scale ? "rated alike" : "chose"}, and the catalog’s description where they are few.`,
  })[by];

function people(users) {
  if (users === null) return null;
  const who = users === 0 ? "nobody" : users === 1 ? "1 person" : `${users.toLocaleString("en")} people`;
  return `${who} ${model.scale ? "rated" : "chose"} both`;
}

function sharedTerms({ words = [], genres = [], ...fields }) {
  const label = (field) => field.replace(/_+name$/, "").replaceAll("_", " ");
  const some = (values) => values.slice(0, TERMS_SHOWN).join(", ");
  const parts = [
    ...Object.entries(fields).map(([field, values]) => `${some(values)} (${label(field)})`),
    some(words.map((word) => `“${word}”`)),
    genres.join(", "),
  ].filter(Boolean);
  return parts.length > 0 && el("span.facts", {}, `In common: ${parts.join(" · ")}`);
}

function row(neighbor, index, { users, terms }, best, measure) {
  const figure =
    neighbor.distance == null ? `Score ${neighbor.score.toPrecision(3)}` : `Distance ${neighbor.distance.toFixed(2)}`;
  const bar = el("span.bar", { style: `--share: ${neighbor.score / best}`, title: `${figure}, by ${measure}` });
  return el(
    "li.row.neighbor",
    {},
    cover(neighbor),
    el("div.about", {}, titleLink(neighbor), facts(detail(neighbor), neighbor.genres.join(", ")), sharedTerms(terms)),
    el("div.likeness", {}, bar, facts(people(users))),
    stars(neighbor, `neighbor ${index}`),
  );
}

function noNeighbors(view, by) {
  if (view.genre)
    return emptyState(
      `Nothing in ${view.genre}`,
      `None of the closest ${model.noun}s that the model keeps has that genre.`,
      el("a.action", { href: linkTo({ ...view, genre: null }) }, "Show all genres"),
    );
  if (by === "content")
    return emptyState("No neighbors", `The catalog describes no other ${model.noun} in the same terms.`);
  return emptyState(
    "No neighbors yet",
    `Too few people have chosen both this ${model.noun} and another.`,
    model.neighbors.content && el("a.action", { href: linkTo({ ...view, by: "content" }) }, "Compare by content"),
  );
}

export async function itemView(view, options) {
  const by = view.by ?? model.default_by;
  const [item, items] = await Promise.all([api.item(view.item), by ? api.similar(view.item, { by, ...options }) : []]);
  const evidence = await api.shared(
    view.item,
    items.map((neighbor) => neighbor.item_id),
  );
  const rows = items.map((other, index) => row(other, index, evidence[index], items[0].score, model.neighbors[by]));
  const isShort = view.genre && items.length < options.n;
  const notes = explanation(
    meaning(by),
    "A bar shows how close each is, beside the first of this list.",
    isShort && `Of the closest that the model keeps, only ${counted(items.length, model.noun)} had the genre ${view.genre}.`,
  );
  return {
    title: name(item),
    subject: itemHeader(item),
    heading: "More like this",
    tabs: { label: "Compare by", key: "by", labels: sources(), chosen: by },
    canVary: true,
    items,
    list: items.length ? [notes, el("ol.rows", { id: "neighbors" }, rows)] : noNeighbors(view, by),
  };
}
