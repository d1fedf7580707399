// The tabs, the keys, and turning pages.

import { editBox } from "./boxes.js";
import { askForName, isNaming } from "./naming.js";
import * as outbox from "./outbox.js";
import * as outlook from "./outlook.js";
import { byId, counted, element, say, warn, write } from "./page.js";
import * as sheet from "./sheet.js";
import * as stage from "./stage.js";
import * as tiles from "./tiles.js";

const PURPOSES = {
  frames: "Name each pink box. Drag a box around every gelatinous animal that has none, or only a piece boxed. Finish when none is left.",
  random: "These correct the counts, so label every one. A piece of an animal, or a box far larger than it, is other.",
  groups: "These only teach a model. Click the crops that are alike, with Shift for a run of them, and name them at once.",
};
const ANIMAL_KEYS = "123456789bdeghijklm";
// A frame must have been in view for this long, so that a key pressed twice cannot finish it.
const LEAST_LOOK_MS = 1000;

const { state } = sheet;
// Pairs of a name and whether it is gelatinous, and the one that a new box gets.
let names = [];
let animal;
let isTurning = false;

async function turnTo(tab, back = 0) {
  if (isTurning) return;
  isTurning = true;
  document.body.ariaBusy = "true";
  say("Loading…");
  try {
    await outbox.drained();
    const loaded = await outbox.call(`/api/${tab}?back=${back}`);
    showAbout(loaded);
    sheet.open(tab, loaded.page);
    say(loaded.page.items.length ? "" : "Nothing is left to review in this tab.");
    paint();
    outlook.refresh();
  } catch (error) {
    warn(error.message);
  }
  isTurning = false;
  document.body.ariaBusy = "false";
}

function showAbout({ title, names: offered, missing }) {
  names = offered;
  animal ??= names[0]?.[0];
  write("title", title);
  byId("missing").hidden = !missing.images;
  byId("missing").textContent = `${counted(missing.images, "image")} cannot be found or read, such as ${missing.example}. `
    + "What needs them is left out. Put them back, or connect their disk, and start guard1 review again.";
}

function paint() {
  const { tab, page } = state;
  history.replaceState(null, "", `#${tab}${page.back ? `/${page.back}` : ""}`);
  document.body.className = tab;
  for (const button of document.querySelectorAll("nav button")) button.ariaPressed = button.dataset.tab === tab;
  write("purpose", PURPOSES[tab]);
  const done = page.back || tab === "frames" ? 0 : page.items.filter((item) => item.boxes[0].label).length;
  const earlier = page.back ? `An earlier ${tab === "frames" ? `frame, ${page.items[0].outcome}` : "page"} · ` : "";
  write("progress", `${earlier}${page.answered + done} done, ${page.waiting - done} on offer`);
  tiles.paint();
  paintKeys();
  outlook.paintLead();
}

function paintKeys() {
  byId("keys").replaceChildren(...actions().map(({ key, text, run, ...properties }) => {
    const shown = key ? [element("kbd", {}, key)] : [];
    return element("button", { ...properties, onclick: () => perform(run) }, ...shown, text);
  }));
}

function actions() {
  const { tab, page } = state;
  const only = (wanted, ...some) => (tab === wanted ? some : []);
  return [
    ...names.map(([name, isGelatinous], place) => ({
      key: ANIMAL_KEYS[place],
      text: isGelatinous ? name : `${name} (not counted)`,
      run: () => { animal = name; label(name); },
      ariaPressed: tab === "frames" && name === animal ? "true" : null,
    })),
    { key: "0", text: "other", run: () => label("other") },
    { key: "u", text: "unsure", run: () => label("unsure") },
    { key: "r", text: "the rest are other", run: () => label("other", sheet.waitingPlaces()) },
    ...only("groups", { key: "a", text: "select all", run: selectAll }),
    ...only("frames", { key: "Delete", text: "remove", run: () => label("other") }),
    { key: "n", text: "new name", run: () => askForName(addName) },
    { key: "f", text: "zoom", run: () => stage.toggleZoom((sheet.entries()[state.cursor] ?? sheet.entries().at(-1))?.shown.box) },
    { key: "c", text: "contrast", run: stage.toggleContrast },
    { key: "z", text: "undo", run: () => say(sheet.undo() ? "Undone." : "There is nothing to undo.") },
    { key: "p", text: "previous", run: () => turnTo(tab, page.back + 1) },
    ...only("frames", { key: "s", text: "skip", run: skipFrame }),
    tab === "frames"
      ? { key: "Enter", text: "finish", run: finishFrame, id: "finish", disabled: !wasLookedAt() }
      : { key: "Enter", text: "next page", run: nextPage },
  ];
}

function perform(run) {
  if (isTurning) return;
  say("");
  run();
  paint();
}

function label(name, places = state.selected.size ? [...state.selected] : [state.cursor]) {
  const chosen = places.map((place) => sheet.entries()[place]).filter(Boolean);
  if (!chosen.length) {
    return state.tab === "frames" ? say("No box is chosen.") : warn("All have a label. Click one to change it, or press Enter.");
  }
  if (!chosen.every(tiles.isInView)) return warn("Wait for the picture.");
  // A drawn box that holds no animal is a slip, and teaches nothing.
  const change = (entry) => (entry.shown.isDrawn && name === "other" ? sheet.removeBox(entry) : sheet.relabel(entry, name));
  sheet.commit(() => chosen.map(change));
  state.selected.clear();
  sheet.advance();
}

function addName(added) {
  [names, animal] = [added.names, added.name];
  paint();
}

function selectAll() {
  state.selected = new Set(state.selected.size ? [] : sheet.waitingPlaces());
}

function choose(place, selects) {
  if (!sheet.entries()[place]) return;
  state.cursor = place;
  if (selects && state.tab === "groups" && !state.selected.delete(place)) state.selected.add(place);
}

// From the current crop to this one.
function selectUpTo(place) {
  const [first, last] = [state.cursor ?? place, place].sort((one, other) => one - other);
  for (let between = first; between <= last; between += 1) state.selected.add(between);
  state.cursor = place;
}

const forward = () => turnTo(state.tab, Math.max(state.page.back - 1, 0));

function nextPage() {
  const waiting = sheet.waitingPlaces().length;
  // Passing over the hard ones would bias the sample.
  if (state.tab === "random" && waiting) return warn("Label every crop first. Use unsure where you cannot tell.");
  if (waiting && waiting === state.page.items.length) return warn("Label some of these first.");
  forward();
}

const wasLookedAt = () => stage.shownAtMs !== null && performance.now() - stage.shownAtMs >= LEAST_LOOK_MS;

function finishFrame() {
  if (state.page.back && state.page.items[0].outcome === "searched") return forward();
  if (!wasLookedAt()) return warn("Look at the whole frame first.");
  if (sheet.waitingPlaces().length) return warn("Name or remove each pink box first.");
  concludeFrame("searched");
}

function skipFrame() {
  // A frame whose image is missing stays open, since the image may come back.
  if (stage.shownAtMs === null || state.page.items[0].outcome) return forward();
  concludeFrame("skipped");
}

function concludeFrame(outcome) {
  sheet.commit(() => state.page.items.map((item) => sheet.conclude(item, outcome)));
  forward();
}

document.onkeydown = (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key.replace("Backspace", "Delete");
  if (!state.page || isNaming() || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  // The space bar presses a button that has the focus, so that Enter always means the same.
  if (key === " " && event.target.matches("button")) return;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -tiles.columns(), ArrowDown: tiles.columns() }[key];
  const zoom = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[key];
  let run = actions().find((action) => action.key === key)?.run;
  if (key === " ") run = () => choose(state.cursor, true);
  if (step) run = () => choose(state.cursor === null ? sheet.entries().length - 1 : state.cursor + step);
  if (zoom) run = () => stage.zoomBy(zoom);
  if (!run) return;
  event.preventDefault();
  // A key that is held down would label crops that nobody looked at.
  if (step || zoom || !event.repeat) perform(run);
};

document.onclick = ({ target, shiftKey }) => {
  const [tab, tile] = [target.closest("[data-tab]"), target.closest(".tile")];
  if (tile) {
    const place = Number(tile.dataset.place);
    perform(() => (shiftKey && state.tab === "groups" ? selectUpTo(place) : choose(place, true)));
  }
  if (!tab) return;
  tab.blur();
  turnTo(tab.dataset.tab);
};

byId("stage").onpointerdown = (down) => {
  if (isTurning || !state.page?.items.length) return;
  if (state.tab !== "frames" || down.button !== 0 || down.shiftKey) stage.pan(down);
  else if (stage.shownAtMs !== null) editBox(down, animal, paint);
};

stage.events.addEventListener("shown", () => setTimeout(() => {
  if (byId("finish")) byId("finish").disabled = !wasLookedAt();
}, LEAST_LOOK_MS + 10));

tiles.events.addEventListener("missing", () => {
  if (sheet.entries()[state.cursor]?.shown.isMissing) sheet.advance();
  paint();
});

outbox.events.addEventListener("refused", () => {
  sheet.forgetUndo();
  if (state.page) turnTo(state.tab, state.page.back);
});

const [tab, back] = location.hash.slice(1).split("/");
turnTo(Object.hasOwn(PURPOSES, tab) ? tab : "frames", Number(back) || 0);
