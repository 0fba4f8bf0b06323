// The address says what the left pane shows: ?item=2571&by=content&genre=Drama. So every view can be shared.
// Each entry of the history also remembers which pane a narrow screen showed, and how far each was scrolled.

import { queryString } from "./api.js";
import { byId } from "./dom.js";

export const currentView = () => Object.fromEntries(new URLSearchParams(location.search));

export const linkTo = (view) => (queryString(view) ? `?${queryString(view)}` : "./");

const place = () => ({ pane: "explore", explore: 0, personal: 0, ...history.state });

function rememberScroll() {
  if (byId("explore").ariaBusy === "true") return; // what is on the screen belongs to another entry
  history.replaceState({ ...place(), [place().pane]: scrollY }, "");
}

export function restorePlace() {
  const { pane } = place();
  document.body.dataset.pane = pane;
  for (const button of byId("pane-switch").children) button.ariaCurrent = button.value === pane;
  scrollTo(0, place()[pane]);
}

export function showPane(pane) {
  rememberScroll();
  history.replaceState({ ...place(), pane }, "");
  restorePlace();
}

let show;

/** Another subject starts at the top. Another tab or length of the same one keeps the reader's place. */
export function go(address) {
  const [next, view] = [new URL(address, location).searchParams, new URLSearchParams(location.search)];
  const isSame = !location.hash && ["item", "user"].every((key) => next.get(key) === view.get(key));
  rememberScroll();
  history.pushState({ explore: isSame && next.size ? place().explore : 0 }, "", address);
  show();
}

/** Change a filter. It adds no entry to the history, since typing in a menu passes through many values. */
export function adjust(changes) {
  rememberScroll();
  history.replaceState(history.state, "", linkTo({ ...currentView(), ...changes }) + location.hash);
  show();
}

/** Call `showView` now and whenever the address changes. Links within the page do not reload it. */
export function followAddress(showView) {
  show = showView;
  history.scrollRestoration = "manual";
  addEventListener("popstate", show);
  addEventListener("scrollend", rememberScroll);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='?'], a[href='./']");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
  show();
}
