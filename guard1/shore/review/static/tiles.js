// The grid of crops, and their boxes in the large view.

import { byId, element } from "./page.js";
import { entries, labelOf, state } from "./sheet.js";
import * as stage from "./stage.js";

// By address, so that a picture is not fetched again for each change.
let tiles = new Map();
export const events = new EventTarget();

const addressOf = ({ item, shown }) => `/crop/${item.picture}/${shown.box}`;
const kindOf = (label) => (label === null ? "waiting" : ["other", "unsure"].includes(label) ? label : "animal");

export function isInView(entry) {
  if (state.tab === "frames") return stage.shownAtMs !== null;
  return tiles.get(addressOf(entry)).firstChild.naturalWidth > 0;
}

export const columns = () => getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;

export function paint() {
  const all = entries();
  const nodes = all.map((entry) => tiles.get(addressOf(entry)) ?? newTile(entry));
  tiles = new Map(all.map((entry, place) => [addressOf(entry), nodes[place]]));
  nodes.forEach((tile, place) => {
    dress(tile, all[place].shown, place);
    tile.classList.toggle("selected", state.selected.has(place));
  });
  byId("grid").replaceChildren(...nodes);
  nodes[state.cursor]?.scrollIntoView({ block: "nearest" });

  if (state.tab === "frames") {
    stage.show(state.page.items[0]);
    byId("boxes").replaceChildren(...all.map(({ shown }, place) => outline(shown, place)));
  } else {
    const entry = all[state.cursor] ?? all.at(-1);
    stage.show(entry?.item, entry?.shown.box);
    byId("boxes").replaceChildren(...(entry ? [outline(entry.shown)] : []));
  }
}

function newTile(entry) {
  const image = element("img", { src: addressOf(entry), alt: "", draggable: false });
  image.onerror = () => {
    image.alt = "This image cannot be read.";
    for (const other of entries()) if (addressOf(other) === addressOf(entry)) other.shown.isMissing = true;
    events.dispatchEvent(new Event("missing"));
  };
  return element("div", { className: "tile" }, image, element("span"));
}

export function outline(shown, place) {
  const node = element("div", { className: "box" }, element("div", { className: "handle" }), element("span"));
  return stage.place(dress(node, shown, place), shown.box);
}

function dress(node, shown, place) {
  Object.assign(node.dataset, { place, kind: kindOf(labelOf(shown)) });
  node.classList.toggle("current", place === state.cursor);
  node.lastChild.textContent = labelOf(shown) ?? "";
  return node;
}
