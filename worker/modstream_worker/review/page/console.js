// Starts the page, switches between its screens, and keeps its counts fresh.
import { leave, next, reopen } from "./queue.js";
import { drawFigures, drawHistory } from "./reports.js";
import { ask, byId, endOutage, showFailure, showOutage, showProblem } from "./shared.js";
import { categoryName, locale, say, switchLanguage } from "./words.js";

const SCREENS = ["queue", "history", "figures"];
const REFRESH_MS = 10_000;
let waiting = 0;

function showWaiting(count) {
  waiting = Math.max(0, count);
  byId("waiting").textContent = waiting.toLocaleString();
}

function drawFilter(select, everything, counts, nameOf) {
  if (select === document.activeElement && select.length) return; // it may be open
  const chosen = select.value;
  if (chosen && !counts.has(chosen)) counts.set(chosen, 0);
  const options = [...counts].map(([name, count]) => new Option(`${nameOf(name)} (${count})`, name));
  select.replaceChildren(new Option(say(everything), ""), ...options);
  select.value = chosen;
}

async function refresh() {
  const backlog = await ask("v1/backlog");
  const categories = Object.entries(backlog.categories).map(([name, each]) => [name, each.waiting]);
  showWaiting(backlog.waiting);
  byId("reviewer").textContent = backlog.reviewer;
  drawFilter(byId("category"), "allCategories", new Map(categories), categoryName);
  drawFilter(byId("surface"), "allSurfaces", new Map(Object.entries(backlog.surfaces)), String);
  if (!byId("figures-screen").hidden) await drawFigures(backlog);
}

function route() {
  const [, named, number] = location.hash.match(/^#(\w+)(?:\/(\d+))?$/) ?? [];
  const screen = SCREENS.includes(named) ? named : "queue";
  for (const name of SCREENS) {
    byId(`${name}-screen`).hidden = name !== screen;
    document.querySelector(`nav [href="#${name}"]`).setAttribute("aria-current", name === screen);
  }
  showProblem();
  refresh().then(endOutage, showOutage);
  if (screen !== "queue") leave();
  else if (!number) next();
  else {
    history.replaceState(null, "", "#queue");
    reopen(number);
  }
  if (screen === "history") drawHistory(number).catch(showFailure);
}

document.documentElement.lang = locale;
for (const each of document.querySelectorAll("[data-say]")) each.textContent = say(each.dataset.say);
for (const each of document.querySelectorAll("[data-label]")) {
  each.ariaLabel = each.placeholder = say(each.dataset.label);
}
byId("language").addEventListener("click", switchLanguage);
byId("days").addEventListener("change", route);
addEventListener("hashchange", route);
addEventListener("pagehide", leave);
addEventListener("pageshow", route);
addEventListener("decided", ({ detail }) => showWaiting(waiting - detail));
setInterval(() => document.hidden || refresh().then(endOutage, showOutage), REFRESH_MS);
