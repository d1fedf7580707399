// Drawing, moving and resizing boxes in a whole frame.

import { byId, followPointer, warn } from "./page.js";
import { addBox, commit, entries, removeBox, state } from "./sheet.js";
import { clamp, pixelAt, place } from "./stage.js";
import { outline } from "./tiles.js";

// A shorter way on the screen is a click.
const LEAST_DRAG_PX = 4;
const LEAST_SIDE_PX = 2;

const between = (from, to) => [
  ...from.map((start, axis) => Math.min(start, to[axis])),
  ...from.map((start, axis) => Math.abs(start - to[axis])),
];

function shifted(box, from, to, sizePx) {
  const sides = box.slice(2).map((side, axis) => Math.min(side, sizePx[axis]));
  return [...sides.map((side, axis) => clamp(box[axis] + to[axis] - from[axis], 0, sizePx[axis] - side)), ...sides];
}

// A new box gets the name `animal`. `paint` shows the page as it then is.
export function editBox(down, animal, paint) {
  const [item] = state.page.items;
  const held = down.target.closest(".box");
  const entry = held && entries()[held.dataset.place];
  const from = pixelAt(down);
  const boxAt = (event) => {
    if (!entry) return between(from, pixelAt(event));
    if (!down.target.matches(".handle")) return shifted(entry.shown.box, from, pixelAt(event), item.sizePx);
    return between(entry.shown.box.slice(0, 2).map((side) => Math.max(side, 0)), pixelAt(event));
  };
  const node = held ?? byId("boxes").appendChild(outline({ box: [...from, 0, 0], label: animal }));

  followPointer(down, (event) => place(node, boxAt(event)), (up) => {
    const box = boxAt(up);
    // A key may have turned the page meanwhile.
    if (state.page.items[0] !== item) return;
    if (Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < LEAST_DRAG_PX) {
      state.cursor = held ? Number(held.dataset.place) : null;
    } else if (Math.min(box[2], box[3]) < LEAST_SIDE_PX) {
      warn("Drag a box around the animal.");
    } else if (item.boxes.includes(entry?.shown) || !entry) {
      const label = entry?.shown.label && entry.shown.label !== "other" ? entry.shown.label : animal;
      commit(() => [...(entry ? [removeBox(entry)] : []), addBox(item, box, label)]);
      state.cursor = item.boxes.length - 1;
    }
    paint();
  });
}
