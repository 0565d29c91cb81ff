// The matrix of cases against contracts and engines, its filters, and what is said above it.

const tagsOf = new Map(report.cases.map((record) => [record.name, record.tags]));
const distinct = (results, field) => [...new Set(results.map((result) => result[field]))];
const gravestFirst = (groups) => groups.toSorted((a, b) => gravity(a) - gravity(b));
const hasStatus = (result, status) => result.status === status || verdictOf(result) === status;
const chosenStatuses = new Set();
let rowLimit = 300;

function isChosen(result) {
  const wanted = byId("search").value.trim().toLowerCase();
  const words = [result.case, ...(tagsOf.get(result.case) ?? []), ...result.findings.map((f) => f.tensor)];
  return (
    ["engine", "contract"].every((field) => [result[field], ""].includes(byId(field).value)) &&
    (chosenStatuses.size === 0 || [...chosenStatuses].some((status) => hasStatus(result, status))) &&
    words.some((word) => word.toLowerCase().includes(wanted))
  );
}

// One mark stands for every engine and seed of a case and contract. Beneath it, each engine has a bar.
function cell(results, engines) {
  if (!results) return html("td");
  const byEngine = groupBy(results, (result) => result.engine);
  const verdictOn = (engine) => (byEngine.has(engine) ? verdicts[gravity(byEngine.get(engine))] : "");
  const button = mark(verdicts[gravity(results)], "button");
  const each = [...byEngine.keys()].map((engine) => `${verdictOn(engine)} on ${engine}`);
  button.title = `${results[0].case}: ${results[0].contract}: ${each.join(", ")}`;
  button.addEventListener("click", () => {
    document.querySelector(".mark.open")?.classList.remove("open");
    button.classList.add("open");
    byId("details").replaceChildren(...gravestFirst(results.map((result) => [result])).flat().map(resultView));
  });
  const bars = engines.map((engine) => html("span", { class: verdictOn(engine) }));
  return html("td", {}, button, engines.length > 1 && html("div", { class: "engines" }, bars));
}

function row(results, contracts, engines) {
  const cells = groupBy(results, (result) => result.contract);
  return html(
    "tr",
    {},
    html("th", { scope: "row", title: results[0].case }, results[0].case),
    contracts.map((contract) => cell(cells.get(contract), engines)),
  );
}

function drawMatrix() {
  const results = report.results.filter(isChosen);
  const [contracts, engines] = [distinct(results, "contract"), distinct(results, "engine")];
  const heading = (contract) => html("th", { scope: "col" }, html("span", { class: "upright" }, contract));
  const legend = html("th", { class: "faint" }, engines.length > 1 && `bars: ${engines.join(", ")}`);
  const cases = gravestFirst([...groupBy(results, (result) => result.case).values()]);
  const table = html(
    "table",
    {},
    html("thead", {}, html("tr", {}, legend, contracts.map(heading))),
    html("tbody", {}, cases.slice(0, rowLimit).map((group) => row(group, contracts, engines))),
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
  const gravest = table.querySelector(`button.${verdicts[gravity(results)]}`);
  gravest?.click();
  // On a narrow screen its column may lie beyond the edge.
  const beyond = gravest?.getBoundingClientRect().right - byId("matrix").getBoundingClientRect().right;
  if (beyond > 0) byId("matrix").scrollLeft += beyond + 24;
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
  byId("notices").append(html("details", blocks ? { open: "" } : {}, summary, html("ul", {}, lines.map((line) => html("li", {}, line)))));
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
  for (const [group, members] of groupBy(changes, (change) => change.group)) {
    const lines = [...groupBy(members, (change) => JSON.stringify([change.case, changeText(change)])).values()].map(
      (alike) =>
        `${alike[0].case}: ${distinct(alike, "contract").join(", ")} on ${distinct(alike, "engine").join(", ")}: ` +
        changeText(alike[0]),
    );
    const blocks = members.some((change) => change.blocks);
    notice(`${blocks ? "The gate is red. " : ""}Against the baseline, ${group}`, lines, blocks);
  }
  notice("Layer classes with no case", report.coverage?.uncovered ?? [], report.coverage?.required);
}

drawHeader();
drawControls();
drawMatrix();
