// The left pane: the frame that its views share. A view gives `{title, subject, heading, tabs, items, list}`.

import { adjust, currentView, go, linkTo, restorePlace } from "./address.js";
import { latestOnly } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { holdsRatings } from "./links.js";
import { model } from "./model.js";
import { VARIETY, errorState } from "./parts.js";
import { homeView } from "./view-home.js";
import { itemView } from "./view-item.js";
import { sharedView, userView } from "./view-person.js";

const PAGE = 12;
const LONGEST = 96;

const varied = byId("varied").control;

/** `key` is the address's parameter, and `labels` are pairs of its value and a tab's text. */
function drawTabs(view, { label, key, labels, chosen }) {
  const tab = ([value, text]) =>
    el("a", { href: linkTo({ ...view, [key]: value }), "aria-current": value === chosen, "data-focus": `tab ${value}` }, text);
  return labels.length > 1 && el("nav.tabs", { "aria-label": label }, labels.map(tab));
}

function display({ title, subject, heading, tabs, items = [], list, canVary }) {
  const view = currentView();
  document.title = title ? `${title} · recsys-spark` : "recsys-spark";
  byId("controls").hidden = !heading;
  byId("list-title").textContent = heading;
  byId("genre").value = view.genre ?? "";
  byId("varied").hidden = !canVary;
  varied.checked = Boolean(view.varied);
  byId("user-form").hidden = !model.personal || !subject || Boolean(view.item || location.hash);
  const hasMore = items.length === Number(view.n ?? PAGE) && items.length < LONGEST;
  const more = el("button.action.more", { "data-focus": "more", onclick: () => adjust({ n: 2 * items.length }) }, "Show more");
  fill(byId("subject"), subject);
  fill(byId("tabs"), tabs && drawTabs(view, tabs));
  fill(byId("list"), list, hasMore && more);
  restorePlace();
}

const showLatest = latestOnly(byId("explore"), display, (error) => display({ list: errorState(error, explore) }));

export function explore() {
  const view = currentView();
  const options = { genre: view.genre, n: Number(view.n ?? PAGE), diversity: view.varied && VARIETY };
  const isShared = model.personal && holdsRatings(location.hash);
  const draw = isShared ? sharedView : view.item ? itemView : view.user ? userView : homeView;
  showLatest(draw(view, options));
}

export function startExplore() {
  byId("genre").append(...model.genres.map((genre) => el("option", { value: genre }, genre)));
  byId("genre").hidden = !model.genres.length;
  byId("genre").addEventListener("change", ({ target }) => adjust({ genre: target.value }));
  varied.addEventListener("change", () => adjust({ varied: varied.checked && 1 }));
  byId("user-form").addEventListener("submit", (event) => {
    event.preventDefault();
    go(linkTo({ user: byId("user").value.trim() }));
    byId("explore").focus({ preventScroll: true });
  });
}
