// Users' text enters the page only through these, as text nodes and attribute values, never as markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);

// Each change since the baseline, with the name of its group.
const changes = Object.entries(report.baseline ?? {})
  .filter(([, list]) => Array.isArray(list))
  .flatMap(([group, list]) => list.map((change) => ({ ...change, group: group.replace("_", " ") })));
const changeText = ({ before, now, detail }) => detail ?? `was ${before ?? "absent"}, now ${now ?? "absent"}`;
const keyOf = (each) => JSON.stringify([each.case, each.engine, each.contract, each.seed]);
const objections = groupBy(changes.filter((change) => change.blocks), keyOf);
const objectionsTo = (result) => (objections.get(keyOf(result)) ?? []).map(changeText);

// The gravest first. "worse" fails the gate though it does not fail, and "warning" is a pass with a warning.
const glyphs = new Map([
  ["fail", "✗"], ["error", "!"], ["worse", "↓"], ["inconclusive", "?"], ["known_failure", "k"],
  ["warning", "w"], ["pass", "✓"], ["skipped", "–"],
]);
const verdicts = [...glyphs.keys()];
function verdictOf(result) {
  if (["fail", "error"].includes(result.status)) return result.status;
  if (objections.has(keyOf(result))) return "worse";
  const warns = result.findings.some((finding) => finding.severity === "warning");
  return warns && ["pass", "skipped"].includes(result.status) ? "warning" : result.status;
}
const gravity = (results) =>
  results.reduce((gravest, result) => Math.min(gravest, verdicts.indexOf(verdictOf(result))), Infinity);
const mark = (verdict, tag = "span") => html(tag, { class: `mark ${verdict}` }, glyphs.get(verdict));

// Number() also reads the report's "NaN" and "Infinity".
function rounded(value, digits = 6) {
  const number = Number(Number(value).toPrecision(digits));
  const extreme = number !== 0 && (Math.abs(number) < 1e-3 || Math.abs(number) >= 1e9);
  return extreme ? number.toExponential() : String(number);
}
const bracketed = (numbers) => `[${numbers.join(", ")}]`;

function groupBy(results, keyOf) {
  const groups = new Map();
  for (const result of results) {
    if (!groups.has(keyOf(result))) groups.set(keyOf(result), []);
    groups.get(keyOf(result)).push(result);
  }
  return groups;
}
