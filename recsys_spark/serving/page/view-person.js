// Someone else's list: a user's of the model, or one that came with a link. Stars here are still the visitor's own.

import { showPane } from "./address.js";
import { api } from "./api.js";
import { counted, el } from "./dom.js";
import { pairsIn } from "./links.js";
import { model } from "./model.js";
import { action, emptyState, facts, recommendations, titleLink } from "./parts.js";
import { addRatings } from "./personal.js";

const SEEN = Object.entries({ exclude: "New to them", include: "With re-orders", only: "Buy again" });

const theirList = (items) =>
  items.length ? recommendations(items, false) : emptyState("Nothing here", `No ${model.noun} fits this list.`);

export async function userView(view, options) {
  const items = await api.forUser(view.user, { ...options, seen: view.seen });
  const isKnown = items.headers.get("X-Known-User") === "true";
  const title = isKnown ? `User ${view.user}` : "Unknown user";
  const note = !isKnown && el("p", {}, `The model has no user “${view.user}”. This is what any new visitor gets.`);
  return {
    title,
    subject: el("header.welcome", {}, el("h1", {}, title), note),
    heading: isKnown ? "Recommended for them" : model.trending_days ? "Popular lately" : "Popular",
    tabs: isKnown && model.repeats && { label: "Show", key: "seen", labels: SEEN, chosen: view.seen ?? "exclude" },
    canVary: true,
    items,
    list: theirList(items),
  };
}

export async function sharedView(_, options) {
  const pairs = await pairsIn(location.hash);
  const [items, rated] = await Promise.all([api.forRatings(pairs, options), api.lookup(pairs.map(([id]) => id))]);
  const given = new Map(pairs);
  const line = (item) => el("li", {}, titleLink(item), " ", model.scale && facts(`${given.get(item.item_id)} of ${model.scale[1]}`));
  const absent = given.size - rated.length;
  const add = () => {
    addRatings(
      rated.map((item) => [item.item_id, given.get(item.item_id)]),
      "the link",
    );
    showPane("personal");
  };
  return {
    title: "A shared list",
    subject: el(
      "header.welcome.shared",
      {},
      el("h1", {}, "A shared list"),
      el("p", {}, `From someone else’s ${counted(given.size, model.choice)}. Anything that you mark here is your own.`),
      absent > 0 && el("p", {}, `Left out: ${counted(absent, model.noun)} that this model lacks.`),
      el("details", {}, el("summary", {}, `Their ${model.choice}s`), el("ul", {}, rated.toReversed().map(line))),
      el("div.actions", {}, action("Add them to mine", add), el("a.action", { href: "./" }, "Leave")),
    ),
    heading: "Recommended for them",
    canVary: true,
    items,
    list: theirList(items),
  };
}
