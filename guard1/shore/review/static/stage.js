// The large view of a frame, which zooms into the original. Boxes are [left, top, width, height] in its pixels.

import { byId, followPointer, write } from "./page.js";

// Screen pixels to one of the original.
const MOST_ZOOM = 12;
// A crop is shown with this many of its lengths, and at least this share of its frame.
const CONTEXT = 3;
const LEAST_CONTEXT = 0.15;
// A new cut is fetched once the view has rested this long.
const REST_MS = 120;

const stage = byId("stage");
let item, focus, centre, zoom, isZoomed, resting;
let isPlain = false;
// When the whole frame came into view, or null while it has not.
export let shownAtMs = null;
export const events = new EventTarget();

const room = () => [stage.clientWidth, stage.clientHeight];
const wholeBox = () => [0, 0, ...item.sizePx];
const leastZoom = () => Math.min(...room().map((side, axis) => side / item.sizePx[axis]));
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// Without a box, it shows the whole frame.
export function show(newItem, box) {
  if (newItem?.picture === item?.picture && String(box) === String(focus)) return;
  [item, focus, shownAtMs] = [newItem, box, null];
  for (const image of [byId("whole"), byId("detail")]) {
    image.hidden = true;
    image.removeAttribute("src");
  }
  byId("world").hidden = !item;
  write("caption", item?.caption ?? "");
  write("notice", item ? "Loading…" : "");
  if (item) lookAt(box);
}

function lookAt(box) {
  const [left, top, width, height] = box ?? wholeBox();
  const reach = Math.max(CONTEXT * width, CONTEXT * height, LEAST_CONTEXT * Math.max(...item.sizePx));
  setView([left + width / 2, top + height / 2], box ? Math.min(...room()) / reach : 0, 0);
}

function setView(newCentre, newZoom, restMs = REST_MS) {
  zoom = clamp(newZoom, leastZoom(), Math.max(MOST_ZOOM, leastZoom()));
  isZoomed = zoom > leastZoom();
  centre = newCentre.map((place, axis) => {
    const half = Math.min(room()[axis] / zoom, item.sizePx[axis]) / 2;
    return clamp(place, half, item.sizePx[axis] - half);
  });
  const [left, top] = centre.map((place, axis) => `${room()[axis] / 2 - place * zoom}px`);
  const [width, height] = item.sizePx.map((side) => `${side * zoom}px`);
  Object.assign(byId("world").style, { left, top, width, height });
  clearTimeout(resting);
  resting = setTimeout(fetchView, restMs);
}

function fetchView() {
  if (!item) return;
  const { left, top, right, bottom } = stage.getBoundingClientRect();
  const [from, to] = [pixelAt({ clientX: left, clientY: top }), pixelAt({ clientX: right, clientY: bottom })];
  const box = isZoomed ? [...from, to[0] - from[0], to[1] - from[1]] : wholeBox();
  const image = byId(isZoomed ? "detail" : "whole");
  const address = `/view/${item.picture}/${box}${isPlain ? "?plain" : ""}`;
  if (!isZoomed) byId("detail").hidden = true;
  if (!isZoomed && image.getAttribute("src") === address) return;
  image.onload = () => {
    place(image, box);
    image.hidden = image === byId("detail") && !isZoomed;
    write("notice", "");
    if (image === byId("whole")) shownAtMs ??= performance.now();
    events.dispatchEvent(new Event("shown"));
  };
  image.onerror = () => write("notice", "This frame's image is gone or cannot be read, so it cannot be searched.", true);
  image.src = address;
}

// Lays a node over a box of the frame.
export function place(node, box) {
  ["left", "top", "width", "height"].forEach((side, index) => {
    node.style[side] = `${(100 * box[index]) / item.sizePx[index % 2]}%`;
  });
  return node;
}

export function pixelAt({ clientX, clientY }) {
  const { left, top } = byId("world").getBoundingClientRect();
  return [clientX - left, clientY - top].map((px, axis) => clamp(Math.round(px / zoom), 0, item.sizePx[axis]));
}

// The pixel `fixed` stays where it is on the screen.
export function zoomBy(factor, fixed = centre) {
  if (!item) return;
  const gain = clamp(zoom * factor, leastZoom(), MOST_ZOOM) / zoom;
  setView(centre.map((place, axis) => fixed[axis] + (place - fixed[axis]) / gain), zoom * gain);
}

// Between the whole frame and a close view of the box.
export function toggleZoom(box) {
  if (item) lookAt(isZoomed ? undefined : box);
}

export function toggleContrast() {
  isPlain = !isPlain;
  fetchView();
}

export function pan(down) {
  const start = centre;
  followPointer(down, ({ clientX, clientY }) => {
    setView([start[0] - (clientX - down.clientX) / zoom, start[1] - (clientY - down.clientY) / zoom], zoom);
  });
}

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (item) zoomBy(Math.exp(-event.deltaY / 400), pixelAt(event));
}, { passive: false });
stage.oncontextmenu = (event) => event.preventDefault();
new ResizeObserver(() => item && setView(centre, isZoomed ? zoom : 0)).observe(stage);
