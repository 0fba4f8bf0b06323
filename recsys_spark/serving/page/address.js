// The address says what the left pane shows: ?item=2571&by=content&genre=Drama. So every view can be shared.

import { queryString } from "./api.js";

export const currentView = () => Object.fromEntries(new URLSearchParams(location.search));

export const linkTo = (view) => (queryString(view) ? `?${queryString(view)}` : "./");

export function go(address) {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Call `show` now and whenever the address changes. Links within the page do not reload it. */
export function followAddress(show) {
  addEventListener("popstate", show);
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='?'], a[href='./']");
    if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href);
  });
  show();
}
