// The control that rates an item: five stars, or one heart where the data has no ratings.

import { el } from "./dom.js";
import { model } from "./model.js";
import { name } from "./names.js";
import { ratings } from "./ratings.js";

const STARS = [1, 2, 3, 4, 5];
const itemOf = new WeakMap();

/** What each button is worth. Three stars are 3 of 5 and 6 of 10; a scale such as -10 to 10 is spread evenly. */
function buttonValues() {
  if (!model.scale) return [1];
  const [low, high] = model.scale;
  const startsNearZero = low >= 0 && low <= high / 5;
  return STARS.map((n) => (startsNearZero ? (high * n) / 5 : Math.min(high, low + ((high - low) * (n - 1)) / 4)));
}

/** By id: the rated items whose titles are known. */
export const knownItems = new Map();

/** Null removes the rating. Replacing or removing one can be undone. */
export function rate(item, rating) {
  if (!item.unknown && !knownItems.has(item.item_id)) knownItems.set(item.item_id, item);
  const describe = ([[, before]]) => before !== null && `${rating === null ? "Removed" : "Changed"} ${name(item)}.`;
  ratings.edit([[item.item_id, rating]], "one", describe);
}

/** `place` names the control's position on the page, for focus to return to after a redraw. */
export function stars(item, place) {
  if (!model.personal) return null;
  const buttons = buttonValues().map((rating, index) =>
    el("button", {
      type: "button",
      "aria-label": model.scale ? `${index + 1} of 5 stars` : "I like this",
      onclick: () => rate(item, ratings.values.get(item.item_id) === rating ? null : rating),
    }),
  );
  const control = el(
    model.scale ? "div.stars" : "div.stars.heart",
    {
      role: "toolbar",
      "aria-label": `${model.scale ? "Rate" : "Like"} ${item.title}`,
      "data-focus": place,
      onkeydown: (event) => steer(event, buttons),
    },
    buttons,
  );
  itemOf.set(control, item);
  paint(control);
  return control;
}

// Arrows only move. In a radio group they would rate at once, and the row would leave the list underfoot.
function steer(event, buttons) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) buttons[buttons.indexOf(event.target) + step]?.focus();
  else buttons[event.key - 1]?.click();
}

function paint(control) {
  const rating = ratings.values.get(itemOf.get(control).item_id);
  if (control.dataset.rating === String(rating)) return;
  control.dataset.rating = rating;
  const values = buttonValues();
  const lit = values.filter((value) => value <= rating).length;
  [...control.children].forEach((button, index) => {
    button.classList.toggle("lit", index < lit);
    button.classList.toggle("half", index === lit && rating > (values[index - 1] ?? 0));
    button.setAttribute("aria-pressed", index === lit - 1);
    button.tabIndex = index === Math.max(lit - 1, 0) ? 0 : -1;
  });
}

ratings.addEventListener("change", () => document.querySelectorAll(".stars").forEach(paint));

// A click may take its row out of a list, and the second half of a double click would hit the next row. So
// would a key that is held down.
const EDITS = ".stars button, .remove, #undo button, #clear";
let lastEdit;

function ignoreRepeats(event) {
  const isNear = lastEdit && Math.hypot(event.clientX - lastEdit.clientX, event.clientY - lastEdit.clientY) < 20;
  const isSecondClick = isNear && (event.detail > 1 || event.timeStamp - lastEdit.timeStamp < 350);
  const isHeld = event.repeat && /^(Enter| |\d)$/.test(event.key) && event.target.closest(EDITS);
  if (isSecondClick || isHeld) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "click") lastEdit = event.detail > 0 && event.target.closest(EDITS) ? event : null;
}

addEventListener("click", ignoreRepeats, { capture: true });
addEventListener("keydown", ignoreRepeats, { capture: true });
