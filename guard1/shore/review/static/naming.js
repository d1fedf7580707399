// The dialog in which a new name is typed.

import { call } from "./outbox.js";
import { byId, write } from "./page.js";

const dialog = byId("naming");
const form = dialog.querySelector("form");

export const isNaming = () => dialog.open;

// `added` gets the server's answer: the name as it was saved, and all the names.
export function askForName(added) {
  form.reset();
  write("name-error", "");
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      added(await call("/api/names", { name: byId("name").value, gelatinous: form.gelatinous.value === "yes" }));
      dialog.close();
    } catch (error) {
      write("name-error", error.message, true);
    }
  };
  dialog.showModal();
}

byId("cancel").onclick = () => dialog.close();
