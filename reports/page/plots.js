// The heat map, the picture of a leak and the step ladder of a finding.

const plot = { width: 320, height: 190, left: 62, right: 306, top: 12, bottom: 156 };

function figure(name, caption, shapes) {
  const size = { width: plot.width, viewBox: `0 0 ${plot.width} ${plot.height}` };
  const picture = svg("svg", { ...size, role: "img", "aria-label": caption }, shapes);
  return html("figure", { class: name }, picture, html("figcaption", {}, caption));
}

const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, String(text));
const axisTitle = (text) => label((plot.left + plot.right) / 2, plot.height - 6, "middle", text);

function heatMap({ heat_map: map, shape = [], index }) {
  if (!map || map.rows < 1 || map.columns < 1 || map.error.length !== map.rows * map.columns) return null;
  const errors = map.error.map((error) => Math.abs(error));
  const worst = errors.filter(Number.isFinite).reduce((a, b) => Math.max(a, b), 0);
  const area = { x: plot.left, y: plot.top, width: plot.right - plot.left, height: plot.bottom - plot.top };
  const [width, height] = [area.width / map.columns, area.height / map.rows];
  const blocks = errors.map((error, i) => {
    const [x, y] = [area.x + (i % map.columns) * width, area.y + Math.floor(i / map.columns) * height];
    const ink = Number.isFinite(error)
      ? { class: "block", opacity: Math.sqrt(error / worst) || 0 }
      : { class: "unmeasured" };
    const tip = svg("title", {}, `relative error ${rounded(error, 3)}`);
    return svg("rect", { x, y, width, height, "shape-rendering": "crispEdges", ...ink }, tip);
  });

  const rows = shape.slice(0, -1).reduce((a, b) => a * b, 1);
  const columns = shape.at(-1) ?? 1;
  const shapes = [
    ...blocks,
    svg("rect", { class: "frame", ...area }),
    label(plot.left - 5, plot.top + 8, "end", "row 0"),
    label(plot.left - 5, plot.bottom, "end", rows > 1 ? rows - 1 : ""),
    label(plot.left, plot.bottom + 13, "start", 0),
    label(plot.right, plot.bottom + 13, "end", columns - 1),
    axisTitle("last axis"),
  ];
  let caption = `Where it is wrong. The darkest block has a relative error of ${rounded(worst, 2)}.`;
  if (!errors.every(Number.isFinite)) caption += " Purple is not finite.";
  if (index?.length > 0 && index.length === shape.length) {
    const row = index.slice(0, -1).reduce((position, i, axis) => position * shape[axis] + i, 0);
    const cx = area.x + ((index.at(-1) + 0.5) / columns) * area.width;
    const cy = area.y + ((row + 0.5) / rows) * area.height;
    shapes.push(svg("circle", { class: "culprit", cx, cy, r: 5 }));
    caption += ` The ring is element ${bracketed(index)}.`;
  }
  return figure("heat-map", caption, shapes);
}

function influenceMap({ influence: map, tensor }) {
  if (!map || map.parts < 1 || map.change.length !== map.parts ** 2) return null;
  const side = plot.bottom - plot.top;
  const area = { x: (plot.left + plot.right - side) / 2, y: plot.top, width: side, height: side };
  const size = side / map.parts;
  const cells = map.change.flatMap((change, i) => {
    if (!(change > 0)) return [];
    const [row, column] = [Math.floor(i / map.parts), i % map.parts];
    const leaks = map.leaks.includes(i);
    const tip = svg("title", {}, `${row} moves with ${column} by ${rounded(change, 2)} of its size`);
    // However faint, a leak must show.
    const opacity = Math.min(1, (leaks ? 0.55 : 0.15) + 0.45 * Math.sqrt(change));
    const place = { x: area.x + column * size, y: area.y + row * size, width: size, height: size };
    return svg("rect", { class: leaks ? "leak" : "allowed", ...place, opacity, "shape-rendering": "crispEdges" }, tip);
  });
  const shapes = [
    ...cells,
    svg("rect", { class: "frame", ...area }),
    label(area.x - 5, plot.top + 8, "end", 0),
    label(area.x - 5, plot.top + side / 2, "end", "output moves"),
    label(area.x - 5, plot.bottom, "end", map.parts - 1),
    label(area.x, plot.bottom + 13, "start", 0),
    label(area.x + side, plot.bottom + 13, "end", map.parts - 1),
    axisTitle("input changes"),
  ];
  return figure("influence", `What moves ${tensor}, along ${map.axis}. Blue may move it, and red must not.`, shapes);
}

// Maps the span of the finite `values`, with a margin, onto [from, to].
function scale(values, from, to, margin) {
  const finite = values.filter(Number.isFinite);
  const [least, most] = finite.length > 0 ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
  const pad = (most - least) * margin || Math.abs(most) * margin || 1;
  const [low, high] = [least - pad, most + pad];
  return { low, high, place: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

// Draws lines of `[class, value of a rung]` against the step, over the band of `[lower, upper]` if given.
function ladderChart(rungs, lines, tickText, band = []) {
  const shrinking = (rung) => -Math.log10(rung.step);
  const x = scale(rungs.map(shrinking), plot.left, plot.right, 0.04);
  const readers = [...lines.map(([, read]) => read), ...band];
  const y = scale(readers.flatMap((read) => rungs.map(read)), plot.bottom, plot.top, 0.1);
  const points = (read) =>
    rungs.map((rung) => [x.place(shrinking(rung)), y.place(read(rung))]).filter((p) => p.every(Number.isFinite));

  const shapes = [axisTitle("step")];
  for (const fraction of [0, 0.5, 1]) {
    const value = y.low + fraction * (y.high - y.low);
    const height = plot.bottom + fraction * (plot.top - plot.bottom);
    shapes.push(svg("line", { class: "grid", x1: plot.left, x2: plot.right, y1: height, y2: height }));
    shapes.push(label(plot.left - 5, height + 3, "end", tickText(value, y.high - y.low)));
  }
  for (const rung of rungs.filter((_, i) => i % Math.ceil(rungs.length / 5) === 0)) {
    shapes.push(label(x.place(shrinking(rung)), plot.bottom + 13, "middle", rung.step.toExponential(0)));
  }
  if (band.length > 0) {
    const outline = [...points(band[0]), ...points(band[1]).reverse()];
    shapes.push(svg("polygon", { class: "bracket", points: outline.join(" ") }));
  }
  for (const [name, read] of lines) {
    shapes.push(svg("polyline", { class: name, points: points(read).join(" ") }));
    shapes.push(...points(read).map(([cx, cy]) => svg("circle", { class: name, cx, cy, r: 2 })));
  }
  return shapes;
}

function ladderPlots({ ladder = [] }) {
  const rungs = ladder.filter((rung) => Number.isFinite(rung.step) && rung.step > 0);
  if (rungs.length === 0) return [];
  const digits = (value, span) => Math.min(9, 2 + Math.max(0, Math.ceil(Math.log10(Math.abs(value) / span)))) || 2;
  const slopes = ladderChart(
    rungs,
    [["measured", (rung) => Number(rung.numeric)], ["claimed", (rung) => Number(rung.analytic)]],
    (value, span) => rounded(value, digits(value, span)),
    [(rung) => Number(rung.bracket[0]), (rung) => Number(rung.bracket[1])],
  );
  const errors = ladderChart(
    rungs,
    [["measured", (rung) => Math.log10(rung.uncertainty)], ["claimed", (rung) => Math.log10(rung.error)]],
    (exponent) => (10 ** exponent).toExponential(0),
  );
  return [
    figure("ladder", "The measured slope (solid) in its bracket (shaded), and backward's (dashed).", slopes),
    figure("errors", "Relative error (dashed) against the measurement's uncertainty (solid).", errors),
  ];
}
