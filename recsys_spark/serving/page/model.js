// What the served model holds, and the words that suit it. `loadModel` fills it in before anything is drawn.

import { api } from "./api.js";

export const model = {};

export async function loadModel() {
  const about = await api.model();
  Object.assign(model, about, {
    noun: about.films ? "film" : "item",
    choice: about.scale ? "rating" : "like",
    event: about.scale ? "rating" : "user",
  });
}
