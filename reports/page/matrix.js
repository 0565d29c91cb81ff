// The matrix of cases against contracts and engines, its filters, and what is said above it.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const tagsOf = new Map(report.cases.map((record) => [record.name, record.tags]));
const distinct = (results, field) => [...new Set(results.map((result) => result[field]))];
const gravestFirst = (groups) => groups.toSorted((a, b) => gravity(a) - gravity(b));
const hasStatus = (result, status) => result.status === status || verdictOf(result) === status;
const chosenStatuses = new Set();
let rowLimit = 300;

function groupBy(results, keyOf) {
  const groups = new Map();
  for (const result of results) {
    if (!groups.has(keyOf(result))) groups.set(keyOf(result), []);
    groups.get(keyOf(result)).push(result);
  }
  return groups;
}

function isChosen(result) {
  const wanted = byId("search").value.trim().toLowerCase();
  const words = [result.case, ...(tagsOf.get(result.case) ?? []), ...result.findings.map((f) => f.tensor)];
  return (
    ["engine", "contract"].every((field) => [result[field], ""].includes(byId(field).value)) &&
    (chosenStatuses.size === 0 || [...chosenStatuses].some((status) => hasStatus(result, status))) &&
    words.some((word) => word.toLowerCase().includes(wanted))
  );
}

// One mark stands for every seed of a case, contract and engine.
function cellMark(results) {
  if (!results) return html("span", { class: "mark" });
  const verdict = verdicts[gravity(results)];
  const button = mark(verdict, "button");
  button.title = `${results[0].case}: ${results[0].contract} on ${results[0].engine}: ${verdict}`;
  button.addEventListener("click", () => {
    document.querySelector(".mark.open")?.classList.remove("open");
    button.classList.add("open");
    byId("details").replaceChildren(...gravestFirst(results.map((result) => [result])).flat().map(resultView));
  });
  return button;
}

function row(results, columns) {
  const cells = groupBy(results, (result) => `${result.contract}\n${result.engine}`);
  return html(
    "tr",
    {},
    html("th", { scope: "row", title: results[0].case }, results[0].case),
    columns.map(({ contract, engines }) =>
      html("td", {}, engines.map((engine) => cellMark(cells.get(`${contract}\n${engine}`)))),
    ),
  );
}

function drawMatrix() {
  const results = report.results.filter(isChosen);
  const columns = [...groupBy(results, (result) => result.contract)].map(([contract, group]) => ({
    contract,
    engines: distinct(report.results, "engine").filter((engine) => group.some((r) => r.engine === engine)),
  }));
  const heading = ({ contract, engines }) =>
    html("th", { scope: "col" }, html("div", {}, contract), engines.map((e) => html("span", { class: "engine" }, e)));
  const cases = gravestFirst([...groupBy(results, (result) => result.case).values()]);
  const table = html(
    "table",
    {},
    html("thead", {}, html("tr", {}, html("th"), columns.map(heading))),
    html("tbody", {}, cases.slice(0, rowLimit).map((group) => row(group, columns))),
  );
  byId("matrix").replaceChildren(cases.length > 0 ? table : html("p", {}, "No result matches."));
  if (cases.length > rowLimit) {
    const more = html("button", { class: "more" }, `Show all ${cases.length} cases`);
    more.addEventListener("click", () => {
      rowLimit = Infinity;
      drawMatrix();
    });
    byId("matrix").append(more);
  }
  byId("details").replaceChildren();
  table.querySelector(`button.${verdicts[gravity(results)]}`)?.click();
}

function drawControls() {
  for (const field of ["engine", "contract"]) {
    byId(field).append(...distinct(report.results, field).map((name) => html("option", { value: name }, name)));
  }
  for (const id of ["search", "engine", "contract"]) byId(id).addEventListener("input", drawMatrix);
  for (const status of verdicts) {
    const count = report.results.filter((result) => hasStatus(result, status)).length;
    if (count === 0) continue;
    const attributes = { "aria-pressed": false, "data-status": status };
    const button = html("button", attributes, mark(status), ` ${count} ${status}`);
    button.addEventListener("click", () => {
      if (!chosenStatuses.delete(status)) chosenStatuses.add(status);
      button.setAttribute("aria-pressed", chosenStatuses.has(status));
      drawMatrix();
    });
    byId("statuses").append(button);
  }
}

function notice(title, lines, blocks) {
  if (lines.length === 0) return;
  const summary = html("summary", blocks ? { class: "blocks" } : {}, `${title}: ${lines.length}`);
  byId("notices").append(html("details", {}, summary, html("ul", {}, lines.map((line) => html("li", {}, line)))));
}

function drawHeader() {
  const run = [
    `${report.results.length} results`,
    report.seeds > 1 ? `${report.seeds} seeds from ${report.seed}` : `seed ${report.seed}`,
    report.shard && `shard ${report.shard.index}/${report.shard.count}`,
    report.strict && "strict",
    ...Object.entries(report.versions).map((entry) => entry.join(" ")),
  ];
  const devices = report.engines.map(({ name, device, driver }) => [name, device, driver].filter(Boolean).join(", "));
  byId("run").textContent = `${run.filter(Boolean).join(" · ")}\n${devices.join(" · ")}`;
  if (!report.complete) byId("notices").append(html("p", { class: "blocks" }, "Incomplete: the run was interrupted."));
  for (const [group, changes] of Object.entries(report.baseline ?? {})) {
    if (!Array.isArray(changes)) continue;
    const lines = changes.map(
      (c) => `${c.case}: ${c.contract} on ${c.engine} (was ${c.before ?? "absent"}, now ${c.now ?? "absent"})`,
    );
    notice(`Against the baseline, ${group.replace("_", " ")}`, lines, changes.some((change) => change.blocks));
  }
  notice("Layer classes with no case", report.coverage?.uncovered ?? [], report.coverage?.required);
}

drawHeader();
drawControls();
drawMatrix();
