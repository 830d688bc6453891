// One item, drawn with its evidence, reasons and fields.
import { element } from "./shared.js";
import { highlight, reasonInWords } from "./verdict.js";
import { categoryName, language, moment, say } from "./words.js";

export const SELF_HARM = "self_harm";
const LIVE = { pass: "livePass", review: "review", block: "liveBlock" };

export const flagged = ({ verdict }) => [
  ...new Set(verdict.reasons.map((reason) => reason.category).filter(Boolean)),
];

/** Each text under its field, which is undefined where there is only one. */
export const texts = ({ text }) =>
  typeof text === "string" ? [[undefined, text]] : Object.entries(text ?? {});

/** A decision's style and words. */
export function outcome({ action, category }) {
  if (action === "block") return ["block", say("blockAs", categoryName(category))];
  return category === SELF_HARM ? ["care", say("care")] : ["pass", say("pass")];
}

function facts({ verdict }) {
  const { id, reasons, hits, kept = {}, source } = verdict;
  const passed = verdict.action === "pass";
  const rows = [
    [say("reasons"), reasons.map((each) => reasonInWords(each, language)).join("\n") || (passed && say("noReasons"))],
    [say("terms"), [...new Set(hits.map((hit) => hit.term))].join(", ")],
    [say("id"), String(id ?? "")],
    ...Object.entries(kept).map(([name, v]) => [name, typeof v === "string" ? v : JSON.stringify(v)]),
    [say("source"), `${source.topic}:${source.partition}:${source.offset}`],
  ].filter(([, value]) => value);
  return element("dl", "", ...rows.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]));
}

/** `spans` is null when the model could not give them. */
export function drawItem(card, item, spans) {
  const { verdict, decision } = item;
  const heading = element(
    "div",
    "row",
    element("span", `tag ${verdict.action}`, say(LIVE[verdict.action])),
    ...flagged(item).map((name) => element("span", name === SELF_HARM ? "tag care" : "tag", categoryName(name))),
    item.sampled && element("span", "tag", say("sampled")),
    verdict.surface != null && element("bdi", "tag", String(verdict.surface).slice(0, 100)),
    element("time", "quiet", moment(item.time)),
  );
  const body = element("div", "texts");
  for (const [field, text] of texts(item)) {
    const within = (marks) => marks.filter((mark) => mark.field === field);
    if (field) body.append(element("div", "quiet", field));
    const marks = { hits: within(verdict.hits), spans: within(spans ?? []) };
    body.append(element("p", "text", highlight(text, marks)));
  }
  const notices = [
    item.missing && say(item.missing),
    spans === null && say("noEvidence"),
    decision && say("decidedBy", outcome(decision)[1], decision.reviewer, moment(decision.time)),
  ].filter(Boolean);
  card.classList.toggle("urgent", flagged(item).includes(SELF_HARM));
  card.dataset.item = item.item;
  card.replaceChildren(heading, body, ...notices.map((words) => element("p", "notice", words)), facts(item));
  // In a long text, the evidence may be far down.
  const mark = body.querySelector("mark");
  if (mark) body.scrollTop = mark.offsetTop - body.offsetTop - body.clientHeight / 2;
}
