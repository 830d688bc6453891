// The screens that look back: past decisions, and figures.
import { outcome, texts } from "./item.js";
import { ask, byId, element } from "./shared.js";
import { categoryName, duration, moment, say } from "./words.js";

const MEASURES = ["precision", "block_precision", "recall"];
const percent = (share) => Math.round(share * 100);

function pastDecision(item) {
  const { decision } = item;
  const [style, words] = outcome(decision);
  const text = texts(item).map(([, each]) => each.slice(0, 200)).join(" | ");
  return element(
    "li",
    "",
    element("bdi", "excerpt", item.missing ? `${say("noText")} ${item.verdict.id}` : text),
    Object.assign(element("a", "button", say("change")), { href: `#queue/${item.item}` }),
    element(
      "div",
      "row quiet",
      element("span", `tag ${style}`, words),
      item.identical && element("span", "tag", `× ${item.identical + 1}`),
      ...[decision.reviewer, moment(decision.time), decision.note].map((each) => element("bdi", "", each)),
    ),
  );
}

export async function drawHistory(before) {
  const { hash } = location;
  const { items } = await ask(`v1/decisions${before ? `?before=${before}` : ""}`);
  if (hash !== location.hash) return; // a later request will draw
  const none = element("li", "quiet", say("noDecisions"));
  byId("decisions").replaceChildren(...(items.length ? items.map(pastDecision) : [none]));
  byId("older").hidden = items.length < 50;
  byId("older").onclick = () => (location.hash = `history/${items.at(-1).item}`);
}

function shareCell(measured) {
  if (!measured) return element("td", "", "–");
  const { share, right, of, low, high } = measured;
  const details = [`${right}/${of}`, `${percent(low)}–${percent(high)}%`];
  return element("td", "", `${percent(share)}%`, ...details.map((each) => element("small", "", each)));
}

function categoryRow(name, { waiting = 0, oldest_seconds } = {}, shares = {}) {
  const age = waiting && element("small", "", duration(oldest_seconds));
  const cells = [element("td", "", name), element("td", "", waiting.toLocaleString(), age)];
  return element("tr", "", ...cells, ...MEASURES.map((measure) => shareCell(shares[measure])));
}

export async function drawFigures(backlog) {
  const days = byId("days").value;
  const accuracy = await ask(`v1/accuracy?days=${days}`);
  if (days !== byId("days").value) return; // a later request will draw
  const tiles = {
    waiting: backlog.waiting.toLocaleString(),
    oldest: backlog.waiting ? duration(backlog.oldest_seconds) : "–",
    unpublished: backlog.unpublished.toLocaleString(),
  };
  byId("tiles").replaceChildren(
    ...Object.entries(tiles).map(([name, value]) =>
      element("div", "card", element("strong", "", value), element("span", "quiet", say(name))),
    ),
  );
  const names = Object.keys({ ...backlog.categories, ...accuracy.categories }).sort();
  byId("accuracy").replaceChildren(
    element("tr", "", ...["category", "waiting", ...MEASURES].map((name) => element("th", "", say(name)))),
    categoryRow(say("all"), backlog, accuracy.all),
    ...names.map((name) => categoryRow(categoryName(name), backlog.categories[name], accuracy.categories[name])),
  );
  byId("counted").textContent = say("counted", accuracy.counted, accuracy.drawn);
}
