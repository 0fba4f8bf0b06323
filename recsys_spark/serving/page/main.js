// Start-up.

import { followAddress, showPane } from "./address.js";
import { byId, fill } from "./dom.js";
import { explore, startExplore } from "./explore.js";
import { loadModel, model } from "./model.js";
import { errorState } from "./parts.js";
import { startPersonal } from "./personal.js";
import { startSearch } from "./search.js";

async function start() {
  await loadModel();
  byId("simulated").hidden = !model.simulated;
  byId("personal").hidden = byId("pane-switch").hidden = !model.personal;
  document.querySelector(".skip").hidden = !model.personal;
  document.querySelector(".skip").addEventListener("click", (event) => {
    event.preventDefault(); // the fragment may hold a shared list
    byId("personal").focus();
  });
  for (const button of byId("pane-switch").children) button.addEventListener("click", () => showPane(button.value));
  startSearch();
  startExplore();
  if (model.personal) startPersonal();
  followAddress(explore);
}

start().catch((error) => {
  byId("explore").ariaBusy = false;
  fill(
    byId("list"),
    errorState(error, () => location.reload()),
  );
});
