// The visitor's ratings. They stay in this browser: the server keeps nothing.
// Every edit starts from what is stored, so no other tab, reload or slow request can undo it.

import { byId } from "./dom.js";
import { model } from "./model.js";

const UNDOS_KEPT = 5; // of each kind

// Id 1 is another item in another data set, and both may be served on this port.
const key = (name) => `${name} of ${model.data_set}`;

function read(name) {
  try {
    return JSON.parse(localStorage.getItem(key(name))) ?? [];
  } catch {
    return [];
  }
}

/** It fires "change". */
class Ratings extends EventTarget {
  /** From item id to rating, oldest first. */
  values = new Map();
  /** `{id, kind, label, changes}`, oldest first. A change is `[item id, before, after, old position]`. */
  undos = [];

  load() {
    this.#read();
    this.dispatchEvent(new Event("change"));
  }

  /** Set ratings from `[id, rating]`; null removes one. `describe` may give the label of an undo. */
  edit(pairs, kind, describe) {
    this.#read();
    const positions = new Map([...this.values.keys()].map((id, position) => [id, position]));
    const changes = pairs
      .map(([id, rating]) => [id, this.values.get(id) ?? null, rating, positions.get(id)])
      .filter(([, before, after]) => before !== after);
    for (const [id, , after] of changes) {
      if (after === null) this.values.delete(id);
      else this.values.set(id, after);
    }
    const label = changes.length && describe(changes);
    if (label) {
      const tooOld = this.undos.filter((undo) => undo.kind === kind).slice(0, 1 - UNDOS_KEPT);
      this.undos = this.undos.filter((undo) => !tooOld.includes(undo));
      this.undos.push({ id: Math.random(), kind, label, changes });
    }
    this.#save();
    return changes;
  }

  /** Take back one edit. A rating that was changed again since stays as it is. */
  undo(id) {
    this.#read();
    const at = this.undos.findIndex((undo) => undo.id === id);
    if (at < 0) return;
    const [{ changes }] = this.undos.splice(at, 1);
    const later = this.undos.slice(at).flatMap((undo) => undo.changes);
    const nextChange = new Map(later.reverse().map((change) => [change[0], change]));
    const returning = [];
    for (const [item, before, after, position] of changes) {
      // If a later edit is undone too, it must lead back to the rating from before both.
      if (nextChange.get(item)?.[1] === after) nextChange.get(item)[1] = before;
      if ((this.values.get(item) ?? null) !== after) continue;
      if (before === null) this.values.delete(item);
      else if (after === null) returning.push([position, [item, before]]);
      else this.values.set(item, before);
    }
    const pairs = [...this.values];
    for (const [position, pair] of returning) pairs.splice(position, 0, pair);
    this.values = new Map(pairs);
    this.#save();
  }

  forgetUndos(kind) {
    this.#read();
    this.undos = this.undos.filter((undo) => undo.kind !== kind);
    this.#save();
  }

  #read() {
    this.values = new Map(read("ratings"));
    this.undos = read("undos");
  }

  #save() {
    try {
      // In this order, so that no rating is removed unless its undo was stored.
      localStorage.setItem(key("undos"), JSON.stringify(this.undos));
      localStorage.setItem(key("ratings"), JSON.stringify([...this.values]));
      byId("unsaved").hidden = true;
    } catch {
      byId("unsaved").hidden = false;
    }
    this.load();
  }
}

export const ratings = new Ratings();
