// One result in full.

function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== undefined && value !== null && value !== "");
  return html("dl", {}, known.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, String(value))]));
}

const pointText = (point = {}) => Object.entries(point).map((entry) => entry.join("=")).join(", ");

function findingView(finding) {
  const number = (value) => (value === undefined ? value : rounded(value, 9));
  const title = [finding.severity + (finding.kind ? ` (${finding.kind})` : ""), finding.tensor].filter(Boolean);
  return html(
    "div",
    { class: `finding ${finding.severity}` },
    html("h3", {}, title.join(": "), finding.shape && ` ${bracketed(finding.shape)}`),
    html("p", {}, finding.message),
    facts([
      ["stage", finding.stage],
      ["mode", finding.mode],
      ["example", finding.example],
      ["point", pointText(finding.point)],
      ["element", finding.index && bracketed(finding.index)],
      ["got", number(finding.analytic)],
      ["expected", number(finding.numeric)],
      ["bracket", finding.bracket && bracketed(finding.bracket.map(number))],
      ["exemption", finding.exemption],
      ["hint", finding.hint],
    ]),
    html("div", { class: "figures" }, heatMap(finding), influenceMap(finding), ladderPlots(finding)),
  );
}

// A finding that only follows from a stage's fault is folded beneath the one that names the stage.
function findingViews(findings) {
  const leads = [];
  for (const finding of findings) {
    const lead = finding.follows && leads.findLast((each) => each.finding.stage === finding.stage);
    if (lead) lead.followers.push(finding);
    else leads.push({ finding, followers: [] });
  }
  return leads.map(({ finding, followers }) => {
    const view = findingView(finding);
    if (followers.length === 0) return view;
    const names = [...new Set(followers.map((follower) => follower.tensor))].join(", ");
    view.append(html("details", {}, html("summary", {}, `Also affects ${names}`), followers.map(findingView)));
    return view;
  });
}

// The parameter with the most values runs across, and each setting of the others is a row.
function sweepGrid(points = []) {
  if (points.length === 0) return null;
  const valuesOf = (name) => {
    const values = [...new Set(points.map((point) => point.parameters[name]))];
    return values.some(isNaN) ? values : values.sort((a, b) => a - b);
  };
  const [across, ...others] = Object.keys(points[0].parameters).sort((a, b) => valuesOf(b).length - valuesOf(a).length);
  const columns = valuesOf(across);
  const setting = (point, names) => names.map((name) => `${name}=${point.parameters[name]}`).join(", ");
  const cell = (point) => {
    if (!point) return html("td");
    const shown = mark(point.status);
    shown.title = [setting(point, [across, ...others]), point.status, point.reason].filter(Boolean).join(": ");
    return html("td", {}, shown);
  };
  const rows = [...groupBy(points, (point) => setting(point, others))].map(([name, group]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row", title: name }, name),
      columns.map((value) => cell(group.find((point) => point.parameters[across] === value))),
    ),
  );
  const heading = columns.map((value) => html("th", { scope: "col" }, html("span", { class: "upright" }, value)));
  return html(
    "figure",
    { class: "sweep" },
    html("table", {}, html("thead", {}, html("tr", {}, html("th", {}, across), heading)), html("tbody", {}, rows)),
    html("figcaption", {}, `The ${points.length} points of the sweep that were run. A dash was refused or skipped.`),
  );
}

function notMeasuredView(gaps = []) {
  if (gaps.length === 0) return null;
  const line = ({ what, reason, detail }) => html("li", {}, `${what} (${reason})`, detail && `: ${detail}`);
  return html("div", { class: "finding not-measured" }, html("h3", {}, "Not measured"), html("ul", {}, gaps.map(line)));
}

function resultView(result) {
  return html(
    "article",
    { class: "result" },
    html("h2", {}, mark(verdictOf(result)), ` ${result.case}: ${result.contract} on ${result.engine}`),
    objectionsTo(result).map((why) => html("p", { class: "blocks" }, `Fails the gate: ${why}`)),
    facts([
      ["status", `${result.status}, seed ${result.seed}`],
      ["point", pointText(result.parameters)],
      ["reason", result.reason],
      ["resolution", result.resolution === null ? null : rounded(result.resolution, 2)],
      ["cost", `${result.evaluations} evaluations, ${rounded(result.seconds, 2)} s`],
      ["search ended", result.stopped],
      ["fallbacks", result.fallbacks.join(", ")],
      ...Object.entries(result.measures ?? {}),
    ]),
    result.replay && html("pre", { class: "replay" }, result.replay),
    findingViews(result.findings.filter((finding) => !finding.fingerprint)),
    notMeasuredView(result.not_measured),
    sweepGrid(result.sweep),
  );
}
