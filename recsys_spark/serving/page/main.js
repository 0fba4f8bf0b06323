// Start-up, and which of the two panes a narrow screen shows.

import { followAddress } from "./address.js";
import { byId, fill } from "./dom.js";
import { explore } from "./explore.js";
import { loadModel, model } from "./model.js";
import { errorState } from "./parts.js";
import { showRatings, startPersonal } from "./personal.js";
import { holdsRatings } from "./ratings.js";
import { startSearch } from "./search.js";

function showPane(pane) {
  document.body.dataset.pane = pane;
  for (const button of byId("pane-switch").children) button.setAttribute("aria-current", button.value === pane);
}

async function start() {
  await loadModel();
  byId("simulated").hidden = !model.simulated;
  byId("personal").hidden = byId("pane-switch").hidden = !model.personal;
  for (const button of byId("pane-switch").children) {
    button.addEventListener("click", () => {
      showPane(button.value);
      scrollTo(0, 0);
    });
  }
  startSearch();
  if (model.personal) {
    startPersonal();
    if (!holdsRatings(location.hash)) await showRatings();
  }
  followAddress(() => {
    const shared = model.personal && holdsRatings(location.hash);
    if (shared) showRatings(location.hash);
    showPane(shared ? "personal" : "explore");
    explore();
  });
}

start().catch((error) =>
  fill(
    byId("explore"),
    errorState(error, () => location.reload()),
  ),
);
