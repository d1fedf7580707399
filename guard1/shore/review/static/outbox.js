// Talks to the server. Changes wait here, in order and through a reload, until it has confirmed them.

import { counted, write } from "./page.js";

const PATIENCE_MS = 5000;
const RETRY_MS = 1000;

// The server understood the request, and will never grant it.
export class Refusal extends Error {}

// With a body, it is a POST.
export async function call(address, body) {
  const post = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  };
  const response = await fetch(address, post).catch(() => {
    throw new Error(`guard1 review does not answer. If it has stopped, start it again with --port ${location.port}.`);
  });
  if (!response.ok) throw new (response.status < 500 ? Refusal : Error)(await response.text());
  return response.json();
}

// Each batch is a list of changes, which is saved whole or not at all.
let batches = JSON.parse(sessionStorage.outbox ?? "[]");
let sending = null;
export const events = new EventTarget();

export function send(changes) {
  keep([...batches, changes]);
  drained();
}

// Resolves once nothing waits.
export function drained() {
  if (batches.length) sending ??= sendAll();
  return sending;
}

function keep(waiting) {
  batches = waiting;
  sessionStorage.outbox = JSON.stringify(batches);
}

async function sendAll() {
  let refusal;
  write("saving", "Saving…");
  while (batches.length) {
    try {
      await call("/api/changes", batches[0]);
      keep(batches.slice(1));
    } catch (error) {
      if (error instanceof Refusal) {
        refusal = error;
        // A frame that has lost one of its boxes is not searched.
        keep(batches.slice(1).filter(([change]) => change.now !== "searched" || change.type !== "search"));
      } else {
        const waiting = counted(batches.flat().length, "change");
        write("saving", `Not saved yet: ${waiting}. ${error.message} This page keeps trying.`, true);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
  sending = null;
  write("saving", refusal ? `Not saved. ${refusal.message}` : "Saved", Boolean(refusal));
  if (refusal) events.dispatchEvent(new Event("refused"));
}

addEventListener("beforeunload", (event) => batches.length && event.preventDefault());
