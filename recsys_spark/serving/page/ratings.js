// The visitor's ratings. They stay in this browser: the server keeps nothing.

import { api } from "./api.js";
import { model } from "./model.js";

const SHARED_PREFIX = "#ratings=";

/** A map from item id to `{item, rating}`, oldest first. It fires "change". */
class Ratings extends EventTarget {
  entries = new Map();
  /** Someone else's, from a link. They are not saved, so the visitor's own are safe. */
  shared = false;
  /** Saved pairs whose items are not in this run. A later run may have them again. */
  absent = [];

  // Id 1 is another item in another data set, and both may be served on this port.
  get #storageKey() {
    return `ratings of ${model.data_set}`;
  }

  get #pairs() {
    return [...this.entries].map(([id, { rating }]) => [id, rating]);
  }

  get link() {
    return new URL(`./${SHARED_PREFIX}${encodeURIComponent(JSON.stringify(this.#pairs))}`, location).href;
  }

  async load(fragment) {
    const shared = holdsRatings(fragment);
    const pairs = shared ? pairsIn(fragment) : JSON.parse(localStorage.getItem(this.#storageKey) ?? "[]");
    // Until they are looked up all count as absent, so a failed look-up cannot get them overwritten.
    Object.assign(this, { shared, absent: pairs, entries: new Map() });
    const found = pairs.length ? await api.lookup(pairs.map(([id]) => id)) : [];
    const items = new Map(found.map((item) => [item.item_id, item]));
    this.absent = pairs.filter(([id]) => !items.has(id));
    this.entries = new Map(
      pairs.filter(([id]) => items.has(id)).map(([id, rating]) => [id, { item: items.get(id), rating }]),
    );
    this.dispatchEvent(new Event("change"));
  }

  of(item) {
    return this.entries.get(item.item_id)?.rating;
  }

  add(entries) {
    for (const entry of entries) this.entries.set(entry.item.item_id, entry);
    this.#save();
  }

  remove(item) {
    this.entries.delete(item.item_id);
    this.#save();
  }

  clear() {
    this.entries.clear();
    this.#save();
  }

  #save() {
    this.dispatchEvent(new Event("change"));
    if (!this.shared) localStorage.setItem(this.#storageKey, JSON.stringify([...this.absent, ...this.#pairs]));
  }
}

export const holdsRatings = (fragment) => fragment.startsWith(SHARED_PREFIX);

function pairsIn(fragment) {
  try {
    const pairs = JSON.parse(decodeURIComponent(fragment.slice(SHARED_PREFIX.length)));
    return pairs.map(([id, rating]) => [String(id), Number(rating)]);
  } catch {
    throw new Error("The ratings in this link cannot be read. It may have been cut short.");
  }
}

export const ratings = new Ratings();
