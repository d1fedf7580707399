// What is on the page, and every change to it. A change shows at once, and is saved in the background.

import { send } from "./outbox.js";

export const state = {
  tab: null,
  // As the server gave it, with the changes since.
  page: null,
  // The place among `entries()` that a key labels. It is null once all have a label, so that none is overwritten.
  cursor: null,
  // Places, where many are named at once.
  selected: new Set(),
};
const undoable = [];

// Each box on the page, with its picture.
export const entries = () => state.page.items.flatMap((item) => item.boxes.map((shown) => ({ item, shown })));
export const labelOf = (shown) => shown.label ?? (shown.isPassedOver ? "other" : null);
export const waitingPlaces = () => entries().flatMap(({ shown }, place) => (labelOf(shown) || shown.isMissing ? [] : [place]));

export function open(tab, page, cursor = null) {
  Object.assign(state, { tab, page, selected: new Set() });
  state.cursor = cursor ?? waitingPlaces()[0] ?? null;
}

export function advance() {
  const waiting = waitingPlaces();
  state.cursor = waiting.find((place) => place > state.cursor) ?? waiting[0] ?? null;
}

// `edit` alters the page through the functions below, and returns their changes.
export function commit(edit) {
  const before = structuredClone([state.tab, state.page, state.cursor]);
  const changes = edit();
  if (!changes.length) return;
  undoable.push({ before, changes });
  send(changes);
}

export function relabel({ item, shown }, label) {
  const how = shown.isDrawn ? "drawn" : state.tab === "groups" ? "group" : "alone";
  const change = { type: "label", picture: item.picture, box: shown.box, was: shown.label, now: label, how };
  shown.label = label;
  return change;
}

export function addBox(item, box, label) {
  const shown = { box, label: null, isDrawn: true };
  item.boxes.push(shown);
  return relabel({ item, shown }, label);
}

export function removeBox({ item, shown }) {
  item.boxes.splice(item.boxes.indexOf(shown), 1);
  return relabel({ item, shown }, null);
}

export function conclude(item, outcome) {
  const change = { type: "search", picture: item.picture, was: item.outcome, now: outcome };
  item.outcome = outcome;
  return change;
}

// Returns whether there was anything to undo.
export function undo() {
  const last = undoable.pop();
  if (!last) return false;
  send(last.changes.toReversed().map((change) => ({ ...change, was: change.now, now: change.was })));
  open(...last.before);
  return true;
}

export const forgetUndo = () => undoable.splice(0);
