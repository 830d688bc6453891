// A verdict's parts as people read them, in "zh" or "en". Users' text only ever goes in textContent.
export const ACTIONS = {
  zh: { pass: "通过", review: "复审", block: "拦截" },
  en: { pass: "pass", review: "review", block: "block" },
};
const CATEGORIES = {
  zh: {
    abuse: "辱骂",
    ads: "广告",
    fraud: "诈骗",
    gambling: "赌博",
    sexual: "色情",
    self_harm: "自伤",
    sensitive: "敏感",
  },
  en: { self_harm: "self-harm" },
};
const REASONS = {
  zh: {
    model: ({ score, threshold }) => `模型评分 ${score}，达到阈值 ${threshold}`,
    term: ({ rule }) => (rule ? `命中词表“${rule}”` : "命中词表"),
    rule: ({ rule }) => (rule ? `命中规则“${rule}”` : "命中规则"),
    category: (name) => `${name}：`,
    field: (name) => `（字段 ${name}）`,
    quoted: "。问题出在引用或提及的内容里，因此没有拦截",
  },
  en: {
    model: ({ score, threshold }) => `the model's score of ${score} reaches ${threshold}`,
    term: ({ rule }) => (rule ? `it holds a term from the list “${rule}”` : "it holds a listed term"),
    rule: ({ rule }) => (rule ? `it matches the rule “${rule}”` : "it matches a rule"),
    category: (name) => `${name}: `,
    field: (name) => ` (in ${name})`,
    quoted: ". Not blocked, because the cause lies in a quotation or a name",
  },
};

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function categoryName(category, language) {
  return Object.hasOwn(CATEGORIES[language], category) ? CATEGORIES[language][category] : category;
}

export function reasonInWords(reason, language) {
  const words = REASONS[language];
  const numbers = { score: reason.score?.toFixed(3), threshold: reason.threshold?.toFixed(3) };
  return [
    reason.category && words.category(categoryName(reason.category, language)),
    words[reason.kind]({ rule: reason.rule, ...numbers }),
    reason.field && words.field(reason.field),
    reason.quoted && words.quoted,
  ]
    .filter(Boolean)
    .join("");
}

// A fragment that spells `text`, with <mark> around its hits and its evidence.
export function highlight(text, { hits = [], spans = [] }) {
  const characters = Array.from(text); // offsets count code points, not UTF-16 units
  const terms = characters.map(() => "");
  const weights = characters.map(() => 0);
  for (const { term, start, end } of hits) terms.fill(term, start, end);
  for (const { weight, start, end } of spans) weights.fill(weight, start, end);

  const pieces = new DocumentFragment();
  for (let start = 0, end = 1; start < characters.length; end++) {
    if (terms[end] === terms[start] && weights[end] === weights[start]) continue;
    pieces.append(piece(characters.slice(start, end).join(""), terms[start], weights[start]));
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
