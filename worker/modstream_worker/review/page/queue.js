// The screen on which a reviewer decides: one item at a time.
import { SELF_HARM, drawItem, flagged, outcome } from "./item.js";
import { ask, byId, element, endOutage, showOutage, showProblem } from "./shared.js";
import { categoryName, say } from "./words.js";

const RETRY_MS = 2000;
const MOST_SKIPPED = 200;
const tab = sessionStorage.getItem("tab") ?? Math.random().toString(36).slice(2);
sessionStorage.setItem("tab", tab);

let current = null; // the item on screen; null while a request is under way
let skipped = [];
let turn = 0; // so that a late answer cannot replace what came after it
let retry;

function clear() {
  clearTimeout(retry);
  current = null;
  return ++turn;
}

export async function next() {
  const mine = clear();
  const query = new URLSearchParams({ limit: 1, tab });
  for (const name of ["category", "surface"]) if (byId(name).value) query.set(name, byId(name).value);
  for (const item of skipped) query.append("skip", item);
  let item, failure;
  try {
    [item] = (await ask(`v1/queue?${query}`)).items;
  } catch (error) {
    failure = error;
  }
  if (mine !== turn) return;
  if (failure) showOutage(failure);
  else endOutage();
  byId("empty").hidden = Boolean(item || failure);
  byId("work").hidden = !item;
  if (item) return show(item);
  skipped = []; // nothing else is left, so they come round again
  retry = setTimeout(next, RETRY_MS);
}

/** Puts a decided item back on screen, to change its decision. */
export async function reopen(number) {
  const mine = clear();
  try {
    const item = await ask(`v1/items/${number}`);
    if (mine === turn) show(item);
  } catch (error) {
    if (mine !== turn) return;
    await next();
    showProblem(error.status === 404 ? say(404) : say("failed", error.message));
  }
}

/** Gives the held item back to the other reviewers. */
export function leave() {
  clear();
  byId("work").hidden = true;
  fetch(`${location.origin}${location.pathname}v1/queue?limit=0&tab=${tab}`, { keepalive: true }).catch(() => {});
}

async function show(item) {
  current = item;
  byId("empty").hidden = true;
  byId("work").hidden = false;
  byId("identical-option").hidden = !item.identical;
  byId("identical-words").textContent = say("identical", item.identical);
  Object.assign(byId("identical"), { checked: true, disabled: Boolean(item.decision) });
  byId("note").value = item.decision?.note ?? "";
  drawButtons(item);
  scrollTo(0, 0);
  drawItem(byId("item"), item, item.verdict.spans ?? []);
  if (item.missing || item.verdict.spans || !item.verdict.reasons.some((r) => r.kind === "model")) return;
  const mine = turn;
  const { spans } = await ask(`v1/items/${item.item}/evidence`).catch(() => ({ spans: null }));
  if (mine === turn) drawItem(byId("item"), item, spans);
}

function button(key, style, words, onclick) {
  const made = element("button", style, key && element("kbd", "", key.toUpperCase()), ` ${words}`);
  made.dataset.key = key;
  return Object.assign(made, { onclick });
}

function drawButtons(item) {
  const choice = (key, action, category) =>
    button(key, ...outcome({ action, category }), () => decide(action, category));
  // With several categories and none flagged, a bare block would teach the next model nothing.
  const suggested = flagged(item)[0] ?? (item.categories.length === 1 ? item.categories[0] : undefined);
  const block = suggested || !item.categories.length
    ? choice("b", "block", suggested)
    : button("b", "block", say("block"), () => showProblem(say("chooseCategory")));
  byId("actions").replaceChildren(
    ...(flagged(item).includes(SELF_HARM) ? [choice("c", "pass", SELF_HARM)] : []),
    choice("p", "pass"),
    block,
    button("s", "", say(item.decision ? "cancel" : "skip"), skip),
  );
  const others = item.categories.map((name, index) => {
    const key = index < 9 ? String(index + 1) : "";
    return name === SELF_HARM
      ? button(key, "as-care", say("asCare"), () => decide("pass", name))
      : button(key, "", categoryName(name), () => decide("block", name));
  });
  byId("categories").replaceChildren(element("span", "quiet", say("blockFor")), ...others);
  byId("categories").hidden = others.length < 2;
}

function skip() {
  if (!current) return;
  if (!current.decision) skipped = [...skipped, current.item].slice(-MOST_SKIPPED);
  showProblem();
  next();
}

async function decide(action, category) {
  const item = current;
  if (!item) return;
  const mine = clear();
  byId("undo").disabled = true; // until the answer comes, it would reopen the item before this one
  try {
    const { items } = await ask("v1/decisions", {
      item: item.item,
      action,
      category,
      note: byId("note").value || undefined,
      identical: item.identical > 0 && byId("identical").checked,
      overrule: Boolean(item.decision),
    });
    showProblem();
    byId("last").textContent = say("saved", outcome({ action, category })[1], items.length);
    Object.assign(byId("undo"), { hidden: false, onclick: () => reopen(item.item) });
    if (!item.decision) dispatchEvent(new CustomEvent("decided", { detail: items.length }));
  } catch (error) {
    if (![404, 409].includes(error.status)) {
      if (mine === turn) current = item;
      return showProblem(say("notSaved", error.message));
    }
    showProblem(say(error.status));
  } finally {
    byId("undo").disabled = false;
  }
  if (mine === turn) next();
}

for (const name of ["category", "surface"]) {
  byId(name).addEventListener("change", ({ target }) => {
    target.blur(); // or the next key would pick another option
    next();
  });
}

addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (byId("queue-screen").hidden || event.repeat || event.isComposing) return;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("select")) return;
  if (target === byId("note")) {
    if (key === "Enter" || key === "Escape") target.blur();
    return;
  }
  const controls = [...document.querySelectorAll("[data-key]")];
  const control = controls.find((each) => each.dataset.key === key.toLowerCase());
  if (!control || control.closest("[hidden]")) return;
  event.preventDefault();
  if (control === byId("note")) control.focus();
  else control.click();
});
