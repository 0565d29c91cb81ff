// One result in full.

function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== undefined && value !== null && value !== "");
  return html("dl", {}, known.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, String(value))]));
}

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
      ["element", finding.index && bracketed(finding.index)],
      ["got", number(finding.analytic)],
      ["expected", number(finding.numeric)],
      ["bracket", finding.bracket && bracketed(finding.bracket.map(number))],
      ["hint", finding.hint],
    ]),
    html("div", { class: "figures" }, heatMap(finding), ladderPlots(finding)),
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
    view.append(html("details", {}, html("summary", {}, `Also spoils ${names}`), followers.map(findingView)));
    return view;
  });
}

function resultView(result) {
  return html(
    "article",
    { class: "result" },
    html("h2", {}, mark(verdictOf(result)), ` ${result.case}: ${result.contract} on ${result.engine}`),
    facts([
      ["status", `${result.status}, seed ${result.seed}`],
      ["reason", result.reason],
      ["resolution", result.resolution === null ? null : rounded(result.resolution, 2)],
      ["cost", `${result.evaluations} evaluations, ${rounded(result.seconds, 2)} s`],
      ["fallbacks", result.fallbacks.join(", ")],
      ...Object.entries(result.measures ?? {}),
    ]),
    result.replay && html("pre", { class: "replay" }, result.replay),
    findingViews(result.findings),
  );
}
