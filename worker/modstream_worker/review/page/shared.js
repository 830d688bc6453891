// What every screen uses. Users' text only ever reaches the page as text nodes.
import { say } from "./words.js";

const TIMEOUT_MS = 15_000;

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

// A 64-bit id would lose its last digits as a number.
const keepDigits = (_, value, { source } = {}) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? (source ?? value) : value;

/** Throws an error with a `status` unless the console answers with success. */
export async function ask(path, body) {
  // Not against the document's address, which may hold a login that fetch refuses.
  const response = await fetch(new URL(path, location.origin + location.pathname), {
    signal: AbortSignal.timeout(TIMEOUT_MS),
    ...(body && {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    }),
  });
  const { ok, status } = response;
  if (!ok) throw Object.assign(new Error(`HTTP ${status}`), { status });
  return JSON.parse(await response.text(), keepDigits);
}

let outage = false; // whether the message on show ends when the console answers again

export function showProblem(words) {
  outage = false;
  Object.assign(byId("problem"), { textContent: words ?? "", hidden: !words });
}

export const showFailure = (error) => showProblem(say("failed", error.message));

/** For requests that are repeated. It never hides a message about the reviewer's own action. */
export function showOutage(error) {
  if (!outage && !byId("problem").hidden) return;
  showFailure(error);
  outage = true;
}

export function endOutage() {
  if (outage) showProblem();
}
