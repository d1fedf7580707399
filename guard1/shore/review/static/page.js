// Small helpers for the document.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function write(id, text, isWarning = false) {
  byId(id).textContent = text;
  byId(id).classList.toggle("warning", isWarning);
}

export const say = (text) => write("message", text);
export const warn = (text) => write("message", text, true);
export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

// Calls `moved` while the pointer is held, and `released` once.
export function followPointer(down, moved, released = () => {}) {
  const following = new AbortController();
  const options = { signal: following.signal };
  addEventListener("pointermove", moved, options);
  addEventListener("pointercancel", () => following.abort(), options);
  addEventListener("pointerup", (up) => { following.abort(); released(up); }, options);
  down.preventDefault();
}
