import { ACTIONS, categoryName, element, highlight, reasonInWords } from "./verdict.js";

const TIMEOUT_SECONDS = 15;
const PROBLEMS = {
  401: "请输入正确的密钥。Enter the right API key.",
  413: "文本太长。The text is too long.",
  429: "服务繁忙，请稍后再试。The service is busy; try again soon.",
  503: "服务暂时不可用。The service is unavailable.",
  TimeoutError: `${TIMEOUT_SECONDS} 秒内没有回应。No answer came in ${TIMEOUT_SECONDS} seconds.`,
  TypeError: "无法连接服务。The service cannot be reached.",
};
const NO_VERDICT = "回应中没有结论。The answer holds no verdict.";
const byId = (id) => document.getElementById(id);
let checking = new AbortController();

async function ask(path, options) {
  const key = byId("key").value;
  const headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${key}`;
  const response = await fetch(path, { headers, ...options });
  if (response.status === 401) byId("key-field").hidden = false;
  if (response.ok) return response.json();
  throw Object.assign(new Error(), { status: response.status });
}

async function offerSurfaces() {
  const { surfaces = [] } = await ask("v1/surfaces").catch(() => ({}));
  const menu = byId("surface");
  const chosen = menu.value;
  const options = surfaces.map((name) => new Option(name, name, false, name === chosen));
  if (options.length) menu.replaceChildren(menu.options[0], ...options);
  byId("surface-field").hidden = menu.length === 1;
}

function reasonItem(reason) {
  const item = element("li");
  for (const lang of ["zh", "en"]) {
    item.append(element("div", { lang, textContent: reasonInWords(reason, lang) }));
  }
  return item;
}

function scoreRow([label, value]) {
  const names = new Set([categoryName(label, "zh"), categoryName(label, "en")]);
  const row = element("tr");
  row.append(element("th", { textContent: [...names].join(" "), scope: "row" }));
  row.insertCell().append(element("meter", { value }));
  row.insertCell().textContent = value.toFixed(3);
  return row;
}

function showVerdict(text, verdict) {
  const { action, reasons, hits, scores } = verdict;
  if (!Object.hasOwn(ACTIONS.en, action)) throw new Error(); // such as a gateway's own JSON
  // Every text has a strongest span, but that is evidence only if the model objected.
  const spans = reasons.some(({ kind }) => kind === "model") ? verdict.spans : [];
  const textContent = `${ACTIONS.zh[action]} ${ACTIONS.en[action]}`;
  Object.assign(byId("action"), { textContent, className: action });
  byId("reasons").replaceChildren(...reasons.map(reasonItem));
  byId("highlighted").replaceChildren(highlight(text, { hits, spans }));
  byId("evidence-legend").hidden = !spans.length;
  byId("hit-legend").hidden = !hits.length;
  byId("scores").replaceChildren(...Object.entries(scores).map(scoreRow));
  byId("json").textContent = JSON.stringify(verdict, null, 2);
  showOnly("result");
}

function showProblem({ status, name }) {
  const unknown = status ? `HTTP ${status}` : NO_VERDICT;
  byId("cause").textContent = PROBLEMS[status ?? name] ?? unknown;
  showOnly("error");
  if (status === 401) byId("key").focus();
}

function showOnly(shown) {
  for (const id of ["busy", "error", "result"]) byId(id).hidden = id !== shown;
}

// What is on screen, or on its way, is about the text as it was.
function forget() {
  checking.abort();
  checking = new AbortController();
  showOnly(null);
}

async function check() {
  forget();
  showOnly("busy");
  const text = byId("text").value;
  const outdated = checking.signal;
  const signal = AbortSignal.any([outdated, AbortSignal.timeout(TIMEOUT_SECONDS * 1000)]);
  const body = JSON.stringify({ text, surface: byId("surface").value || null, explain: true });
  try {
    showVerdict(text, await ask("v1/moderate", { method: "POST", body, signal }));
    offerSurfaces(); // the key may be new, or the policy
  } catch (error) {
    if (!outdated.aborted) showProblem(signal.reason ?? error);
  }
}

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  check();
});
for (const id of ["text", "surface"]) byId(id).addEventListener("input", forget);
byId("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) check();
});
offerSurfaces();
