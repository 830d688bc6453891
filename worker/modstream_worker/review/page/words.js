// Everything that the console says, in Chinese and in English.
import { categoryName as inWords } from "./verdict.js";

const WORDS = {
  otherLanguage: ["English", "中文"],
  queue: ["队列", "Queue"],
  history: ["记录", "Decisions"],
  figures: ["统计", "Figures"],
  category: ["类别", "Category"],
  surface: ["场景", "Surface"],
  allCategories: ["全部类别", "All categories"],
  allSurfaces: ["全部场景", "All surfaces"],
  empty: ["没有待审内容。新内容会自动出现。", "Nothing is waiting. New items will appear here."],

  pass: ["通过", "Pass"],
  review: ["待复审", "For review"],
  block: ["拦截", "Block"],
  blockAs: ["拦截：{0}", "Block: {0}"],
  care: ["保留并转介关怀", "Keep, refer for care"],
  blockFor: ["拦截为", "Block as"],
  asCare: ["自伤：转介关怀", "self-harm: care"],
  skip: ["跳过", "Skip"],
  cancel: ["取消", "Cancel"],
  change: ["修改", "Change"],
  note: ["备注（可选）", "Note (optional)"],
  identical: ["同时处理另外 {0} 条相同内容", "Also decide identical texts ({0})"],
  saved: ["已保存：{0}（{1} 条）", "Saved: {0} ({1})"],
  chooseCategory: ["请先选择拦截的类别。", "Choose the category to block it for."],

  sampled: ["随机抽样", "Random sample"],
  livePass: ["已自动通过", "Passed automatically"],
  liveBlock: ["已自动拦截", "Blocked automatically"],
  reasons: ["原因", "Reasons"],
  noReasons: ["模型和词表均未发现问题", "Neither the model nor a list found anything"],
  terms: ["命中词", "Listed terms"],
  id: ["编号", "Id"],
  source: ["来源", "Source"],
  decidedBy: ["当前决定：{0}（{1}，{2}）", "Decided: {0} ({1}, {2})"],
  noEvidence: ["暂时无法获取模型依据", "The model's evidence is unavailable"],
  noText: ["（无原文）", "(no text)"],
  gone: [
    "原文已不在输入主题中。请按编号在平台上查找后再决定。",
    "The input topic no longer has this text. Find it on your platform by its id.",
  ],
  unreadable: [
    "无法读取原文：请管理员核对审核台与 worker 的输入设置。可按编号在平台上查找。",
    "The text could not be read: the console's input settings may differ from the workers'. Find it on your platform by its id.",
  ],
  expired: [
    "原文已超过保存期限并被删除。请按编号在平台上查找后再决定。",
    "The text was deleted at the retention limit. Find it on your platform by its id.",
  ],

  noDecisions: ["还没有决定。", "No decisions yet."],
  older: ["更早的记录", "Older"],
  waiting: ["待审", "Waiting"],
  oldest: ["最久等待", "Oldest"],
  unpublished: ["待发送", "Decisions to send"],
  accuracy: ["各类别", "By category"],
  period: ["时间范围", "Period"],
  lastDay: ["最近 24 小时", "Last 24 hours"],
  lastWeek: ["最近 7 天", "Last 7 days"],
  lastMonth: ["最近 30 天", "Last 30 days"],
  all: ["全部", "All"],
  precision: ["精确率", "Precision"],
  block_precision: ["拦截精确率", "Block precision"],
  recall: ["召回率", "Recall"],
  counted: [
    "随机样本共 {1} 条，已计入 {0} 条：只统计最早一条未审样本之前的部分。",
    "{0} of {1} sampled items count: those before the oldest one that still waits.",
  ],
  definitions: [
    "精确率：被标记的内容中确实有害的比例。召回率：有害内容中被标记的比例。小字为条数和 95% 置信区间。",
    "Precision is the share of flagged texts that were harmful; recall, the share of harmful texts that were flagged. Below each are its counts and 95% interval.",
  ],
  exports: ["导出训练数据", "Export for training"],
  corrections: ["更正数据", "Corrections"],
  sample: ["随机样本", "Random sample"],

  failed: ["无法连接审核台（{0}），请重试。", "The console did not answer ({0}). Try again."],
  notSaved: ["无法确认决定已保存（{0}），请重试。", "The decision may not be saved ({0}). Try again."],
  404: ["该条目已被撤回或删除。", "That item has been withdrawn or deleted."],
  409: ["其他审核员已先作出决定，你的决定未保存。", "Another reviewer decided first, so yours was not saved."],
};

const inEnglish = !(localStorage.getItem("language") ?? navigator.language).startsWith("zh");
export const language = inEnglish ? "en" : "zh";
export const locale = inEnglish ? "en" : "zh-Hans";

export function switchLanguage() {
  localStorage.setItem("language", inEnglish ? "zh" : "en");
  location.reload();
}

export const say = (name, ...values) =>
  WORDS[name][+inEnglish].replace(/\{(\d)\}/g, (_, index) => values[index]);

export const categoryName = (name) => inWords(name ?? "sensitive", language);

export const moment = (time) =>
  new Date(time).toLocaleString(locale, { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, each]) => seconds >= each) ?? ["second", 1];
  return Math.floor(seconds / size).toLocaleString(locale, { style: "unit", unit });
}
