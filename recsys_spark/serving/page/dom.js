// Building elements and wording. Text only ever becomes text nodes, so no title can become markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(2).filter(Boolean);

/** `el("a.row", {href, onclick}, ...children)`. Children that are false, null or empty are left out. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") element.style.cssText = value;
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Replace the children. Focus moves to the element with the same `data-focus`, so a keyboard keeps its place. */
export function fill(parent, ...children) {
  const hadFocus = parent.contains(document.activeElement);
  const place = document.activeElement.closest("[data-focus]")?.dataset.focus;
  parent.replaceChildren(...present(children));
  if (!hadFocus) return;
  const twin = [...parent.querySelectorAll("[data-focus]")].find((element) => element.dataset.focus === place);
  const target = twin?.querySelector("button[tabindex='0']") ?? twin ?? parent.closest("[tabindex]");
  target.focus({ preventScroll: true });
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
