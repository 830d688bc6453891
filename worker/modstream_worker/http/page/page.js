// Users' text only ever reaches the page through textContent.
const ACTIONS = { pass: "通过 pass", review: "复审 review", block: "拦截 block" };
const byId = (id) => document.getElementById(id);
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
let latest = 0;

function highlight(text, { hits, spans }) {
  const characters = Array.from(text); // offsets count code points, not UTF-16 units
  const terms = characters.map(() => "");
  const weights = characters.map(() => 0);
  for (const { term, start, end } of hits) terms.fill(term, start, end);
  for (const { weight, start, end } of spans) weights.fill(weight, start, end);

  const pieces = [];
  for (let start = 0, end = 1; start < characters.length; end++) {
    if (terms[end] === terms[start] && weights[end] === weights[start]) continue;
    pieces.push(piece(characters.slice(start, end).join(""), terms[start], weights[start]));
    start = end;
  }
  return pieces;
}

function piece(textContent, term, weight) {
  if (!term && !weight) return textContent;
  const title = [term, weight && `${Math.round(weight * 100)}%`].filter(Boolean).join(" · ");
  const mark = element("mark", { textContent, title });
  mark.classList.toggle("hit", Boolean(term));
  mark.classList.toggle("evidence", Boolean(weight));
  mark.style.setProperty("--weight", weight);
  return mark;
}

function scoreRow([label, value]) {
  const row = element("tr");
  row.append(element("th", { textContent: label, scope: "row" }));
  row.insertCell().append(element("meter", { value }));
  row.insertCell().textContent = value.toFixed(3);
  return row;
}

function show(text, verdict) {
  Object.assign(byId("action"), { textContent: ACTIONS[verdict.action], className: verdict.action });
  byId("summary").textContent = `模型 Model: ${verdict.label}, ${verdict.score.toFixed(3)}`;
  byId("highlighted").replaceChildren(...highlight(text, verdict));
  byId("scores").replaceChildren(...Object.entries(verdict.scores).map(scoreRow));
  byId("json").textContent = JSON.stringify(verdict, null, 2);
}

async function moderate(text) {
  try {
    const response = await fetch("v1/moderate", {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        ...(byId("key").value && { Authorization: `Bearer ${byId("key").value}` }),
      },
      body: JSON.stringify({ text, surface: byId("surface").value.trim() || null, explain: true }),
    });
    if (response.status !== 401) return await response.json();
    byId("key-field").hidden = false;
    byId("key").focus();
    return { error: "请输入正确的密钥 Enter the right API key" };
  } catch (error) {
    return { error: `请求失败 The request failed: ${error.message}` };
  }
}

byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = byId("text").value;
  const turn = ++latest;
  const answer = await moderate(text);
  if (turn !== latest) return;
  byId("error").textContent = answer.error ?? "";
  byId("error").hidden = !answer.error;
  byId("result").hidden = Boolean(answer.error);
  if (!answer.error) show(text, answer);
});

byId("text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
});
