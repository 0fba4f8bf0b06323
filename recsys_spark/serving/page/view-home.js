// The first view: the charts.

import { api } from "./api.js";
import { byId, counted, el } from "./dom.js";
import { model } from "./model.js";
import { action, average, cover, detail, emptyState, explanation, facts, popularity, titleLink } from "./parts.js";
import { stars } from "./stars.js";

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

const charts = () =>
  [
    ["most-rated", model.scale ? "Most rated" : "Most popular"],
    model.scale && ["best-rated", "Best rated"],
    model.trending_days && ["trending", "Trending"],
  ].filter(Boolean);

export async function homeView(view, { genre, n }) {
  if (!model.n_ratings) {
    const search = action("Search", () => byId("query").focus());
    return { subject: welcome(), list: emptyState("Start with a title", "This model is of a catalog alone.", search) };
  }
  const order = view.order ?? "most-rated";
  const items = await api.top({ genre, n, ...(order === "trending" ? { since: `${model.trending_days}d` } : { order }) });
  const least = items.headers.get("X-Min-Ratings");
  const card = (item, index) =>
    el(
      "li.card",
      {},
      cover(item),
      el(
        "div.about",
        {},
        titleLink(item),
        facts(detail(item), least && average(item), popularity(item)),
        stars(item, `top ${index}`),
      ),
    );
  return {
    subject: welcome(),
    heading: "Start here",
    tabs: { label: "Order", key: "order", labels: charts(), chosen: order },
    items,
    list: [
      explanation(
        least && `Among ${genre ?? "all"} ${model.noun}s with at least ${counted(Number(least), "rating")}.`,
        order === "trending" && `Counting only the last ${counted(model.trending_days, "day")} of the data.`,
        genre && items.length < n && `There are no more such ${model.noun}s in ${genre}.`,
      ),
      el("ol.cards", {}, items.map(card)),
    ],
  };
}
