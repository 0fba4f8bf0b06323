// The left pane: the charts, one item with its neighbors, or a known user's list.

import { currentView, go, linkTo } from "./address.js";
import { api, latestOnly } from "./api.js";
import { byId, capitalized, counted, el, fill } from "./dom.js";
import { model } from "./model.js";
import {
  action,
  average,
  cover,
  emptyState,
  errorState,
  facts,
  name,
  popularity,
  recommendation,
  titleLink,
} from "./parts.js";
import { stars } from "./stars.js";

const PAGE = 12;
const LONGEST = 96;
const ORDERS = { "most-rated": "Most rated", "best-rated": "Best rated" };
const SOURCES = { hybrid: "Both", ratings: "Ratings", content: "Content" };

const length = (view) => Number(view.n ?? PAGE);

const tabs = (label, view, key, labels, chosen) =>
  labels.length > 1 &&
  el(
    "nav.tabs",
    { "aria-label": label },
    labels.map(([value, text]) =>
      el(
        "a",
        { href: linkTo({ ...view, [key]: value }), "aria-current": value === chosen, "data-focus": `tab ${value}` },
        text,
      ),
    ),
  );

function genreMenu(view) {
  if (!model.genres.length) return null;
  const menu = el(
    "select",
    { "aria-label": "Genre", "data-focus": "genre", onchange: () => go(linkTo({ ...view, genre: menu.value })) },
    el("option", { value: "" }, "All genres"),
    model.genres.map((genre) => el("option", { value: genre }, genre)),
  );
  menu.value = view.genre ?? "";
  return menu;
}

const sectionHead = (heading, ...controls) =>
  el("header.section-head", {}, el("h2", {}, heading), el("div.actions", {}, controls));

const moreLink = (view, items) =>
  items.length === length(view) &&
  items.length < LONGEST &&
  el("a.action.more", { href: linkTo({ ...view, n: 2 * items.length }), "data-focus": "more" }, "Show more");

const nothingInGenre = (view) =>
  emptyState(
    `Nothing in ${view.genre}`,
    `No ${model.noun} of this list has that genre.`,
    el("a.action", { href: linkTo({ ...view, genre: null }) }, "Show all genres"),
  );

function welcome() {
  const invitation = model.personal
    ? `, or ${model.scale ? "rate a few" : "mark a few favorites"} for a list of your own`
    : "";
  const events = (model.simulated ? "simulated " : "") + (model.scale ? "rating" : "choice");
  const evidence = model.n_ratings
    ? `${counted(model.n_ratings, events)} by ${counted(model.n_users, "user")}`
    : "the catalog";
  return el(
    "header.welcome",
    {},
    el("h1", {}, model.films ? "What should you watch next?" : "What goes with what?"),
    el("p", {}, `Pick any ${model.noun} to see others like it${invitation}. Drawn from ${evidence}.`),
  );
}

async function home(view) {
  if (!model.n_ratings) {
    const search = action("Search", () => byId("query").focus());
    return {
      content: [welcome(), emptyState("Start with a title", "This model has no ratings to make charts from.", search)],
    };
  }
  const order = view.order ?? "most-rated";
  const items = await api.top({ order, genre: view.genre, n: length(view) });
  const merit = order === "best-rated" ? average : popularity;
  const card = (item, index) =>
    el(
      "li.card",
      {},
      cover(item),
      el("div.about", {}, titleLink(item), facts(item.year, merit(item)), stars(item, `top ${index}`)),
    );
  return {
    content: [
      welcome(),
      sectionHead(
        "Start here",
        model.scale && tabs("Order", view, "order", Object.entries(ORDERS), order),
        genreMenu(view),
      ),
      items.length ? el("ol.cards", {}, items.map(card)) : view.genre && nothingInGenre(view),
      moreLink(view, items),
    ],
  };
}

const itemHeader = (item) =>
  el(
    "header.subject",
    {},
    cover(item),
    el(
      "div",
      {},
      el("h1", {}, name(item)),
      facts(
        item.year,
        popularity(item) ?? (model.n_ratings && `no ${model.event}s yet`),
        average(item),
        !model.films && `id ${item.item_id}`,
      ),
      el(
        "div.tags",
        {},
        item.genres.map((genre) => el("a", { href: linkTo({ ...currentView(), genre }) }, genre)),
        item.imdb_id && el("a.external", { href: imdbLink(item.imdb_id), target: "_blank", rel: "noreferrer" }, "IMDb"),
      ),
      stars(item, "subject"),
    ),
  );

const imdbLink = (id) => `https://www.imdb.com/title/tt${id.replace(/\D/g, "").padStart(7, "0")}/`;

function explanation(by) {
  const measure = model.neighbors[by];
  return {
    ratings: `${capitalized(model.noun)}s that the same people ${model.scale ? "rated alike" : "chose"}, scored by ${measure}.`,
    content: `${capitalized(model.noun)}s that the catalog describes alike, scored by ${measure}.`,
    hybrid: `${model.scale ? "Ratings" : "Shared users"} where there are many, the catalog’s description where there are few.`,
  }[by];
}

function likeness(neighbor, best, by) {
  const shared = by === "content" ? "shared term" : `shared ${model.person}`;
  const unshared = by === "hybrid" ? "alike in content" : `no ${shared}s`;
  const figure = neighbor.distance ?? neighbor.score;
  return el(
    "div.likeness",
    {},
    el("span.bar", { style: `--share: ${neighbor.score / best}` }),
    el(
      "span.score",
      { title: neighbor.distance == null ? "Score" : "Distance" },
      figure < 0.01 ? figure.toPrecision(1) : figure.toFixed(2),
    ),
    facts(neighbor.support ? counted(neighbor.support, shared) : unshared),
  );
}

function noNeighbors(view, by) {
  if (view.genre) return nothingInGenre(view);
  if (by === "content")
    return emptyState("No neighbors", `The catalog describes no other ${model.noun} in the same terms.`);
  return emptyState(
    "No neighbors yet",
    `Too few people have chosen both this ${model.noun} and another.`,
    model.neighbors.content && el("a.action", { href: linkTo({ ...view, by: "content" }) }, "Compare by content"),
  );
}

async function itemView(view) {
  const by = view.by ?? model.default_by;
  const [item, neighbors] = await Promise.all([
    api.item(view.item),
    by ? api.similar(view.item, { by, genre: view.genre, n: length(view) }) : [],
  ]);
  const line = (neighbor, index) =>
    el(
      "li.row.neighbor",
      {},
      cover(neighbor),
      el("div.about", {}, titleLink(neighbor), facts(neighbor.year, neighbor.genres.slice(0, 3).join(", "))),
      likeness(neighbor, neighbors[0].score, by),
      stars(neighbor, `neighbor ${index}`),
    );
  const sources = Object.entries(SOURCES).filter(([source]) => source in model.neighbors);
  return {
    title: name(item),
    content: [
      itemHeader(item),
      sectionHead("More like this", tabs("Compare by", view, "by", sources, by), genreMenu(view)),
      by && el("p.explanation", {}, explanation(by)),
      neighbors.length ? el("ol.rows", { id: "neighbors" }, neighbors.map(line)) : noNeighbors(view, by),
      moreLink(view, neighbors),
    ],
  };
}

async function userView(view) {
  const items = await api.forUser(view.user, { genre: view.genre, n: length(view) });
  return {
    title: `User ${view.user}`,
    content: [
      el("header.welcome", {}, el("h1", {}, `User ${view.user}`)),
      sectionHead("Recommended", genreMenu(view)),
      items.length
        ? el("ol.rows", {}, items.map(recommendation))
        : emptyState("Nothing left", "This user has seen all that the list could hold."),
      moreLink(view, items),
    ],
  };
}

let shownSubject;

function display({ title, content }) {
  const { item, user } = currentView();
  document.title = title ? `${title} · recsys-spark` : "recsys-spark";
  fill(byId("explore"), ...content);
  // A new tab, genre or length keeps the reader's place.
  const subject = linkTo({ item, user });
  if (subject !== shownSubject) scrollTo(0, 0);
  shownSubject = subject;
}

const showLatest = latestOnly(display, (error) => display({ content: [errorState(error, explore)] }));

export function explore() {
  const view = currentView();
  showLatest(view.item ? itemView(view) : view.user ? userView(view) : home(view));
}
