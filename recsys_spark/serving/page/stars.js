// The control that rates an item: five stars, or one heart where the data has no ratings.

import { el } from "./dom.js";
import { model } from "./model.js";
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

/** `place` names the control's position on the page, for focus to return to after a redraw. */
export function stars(item, place) {
  if (!model.personal) return null;
  const buttons = buttonValues().map((rating, index) =>
    el("button", {
      type: "button",
      "aria-label": model.scale ? `${index + 1} of 5 stars` : "I like this",
      onclick: () => (ratings.of(item) === rating ? ratings.remove(item) : ratings.add([{ item, rating }])),
    }),
  );
  const control = el(
    model.scale ? "div.stars" : "div.stars.heart",
    {
      role: "toolbar",
      "aria-label": `Rate ${item.title}`,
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
  const rating = ratings.of(itemOf.get(control));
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
