// Puts together the page of a search for params.

const SIDES = { before: "#9aa3b0", after: COLOURS[0] };

function tuningVerdict({ passed, found, checked }) {
  if (passed) return ["Passed", "good"];
  if (!found) return ["No candidate kept the bounds", "bad"];
  return checked ? ["Failed on other seeds", "bad"] : ["Stopped early", "warn"];
}

function comparison(title, headings, rows) {
  const row = (tag) => (cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  return el("section.panel", {}, el(".bar", {}, el("h3", {}, title)),
    el(".rows", {}, el("table", {}, el("thead", {}, row("th")(headings)), el("tbody", {}, rows.map(row("td"))))));
}

/** The plot of one signal in one case, before and after. */
async function responsePlot(runs, { name, unit }) {
  const lines = [];
  for (const [side, colour] of Object.entries(SIDES)) {
    const curve = runs[side]?.find((each) => each.name === name);
    if (!curve) continue;
    const ys = Array.from(await unpackFloats(curve.values), (y) => clamp(y, -1e30, 1e30));
    lines.push({ xs: ys.map((_, at) => (at >> 1) * curve.step), ys, line_color: colour });
  }
  const ends = (ys) => [ys.reduce((a, b) => Math.min(a, b)), ys.reduce((a, b) => Math.max(a, b))];
  const [low, high] = ends(lines.at(-1).ys);
  // A run that diverged before must not flatten the one after.
  const reach = 10 * (high - low) || Infinity;
  const all = ends(lines.flatMap(({ ys }) => ys)).map((y) => clamp(y, low - reach, high + reach));
  const chart = new Chart({}, "s");
  chart.setRange("x", 0, Math.max(...lines.map(({ xs }) => xs.at(-1))) || 1);
  chart.setRange("y", ...padded(...all));
  chart.figure.xaxes[0].ticker.desired_num_ticks = 5;
  chart.layer("multi_line", ["xs", "ys", "line_color"], { line_width: 1.5 })(lines);
  const heading = el(".heading", {}, el("h3", {}, name, el("span.unit", {}, unit)));
  return { chart, element: el("section.scope", {}, heading, chart.element) };
}

async function main(data) {
  const inspector = new Inspector(data, { onClose: () => diagram.go(diagram.name), note: "Parameters after tuning" });
  const diagram = new Diagram(data, {
    onWire: () => pointOut(grid),
    onBlock: (name) => inspector.open(name),
    hint: "Click a block to read it, or a subgraph to open it",
  });
  const grid = el(".grid");
  const chosen = el("select", { ariaLabel: "The case to plot", onchange: () => draw() },
    data.cases.map(({ name }) => el("option", {}, name)));
  let plots = [];

  async function draw() {
    const runs = data.cases[chosen.selectedIndex];
    const made = await Promise.all((runs.after ?? runs.before ?? []).map((curve) => responsePlot(runs, curve)));
    for (const { chart } of plots) chart.remove();
    plots = made;
    fill(grid, plots.map(({ element }) => element));
    await Promise.all(plots.map(({ chart }) => chart.show()));
  }

  const cell = ([text, holds]) => (holds ? text : el("strong.bad", {}, `${text} ✗`));
  const legend = Object.entries(SIDES).map(([side, colour]) => el("span.entry", {}, swatch(colour), side));
  showHeader(data, tuningVerdict(data), [counted(data.caseCount, "case"), counted(data.seeds, "seed")]);
  fill(document.getElementById("main"),
    comparison("Params", ["param", "before", "after", "range"], data.changes),
    comparison("Metrics", ["metric", ...data.columns, "bounds"],
      data.metrics.map(({ name, cells, demand }) => [name, ...cells.map(cell), demand])),
    el("section.panel", {},
      el(".bar.wraps", {}, el("h3", {}, "Responses"), data.caseCount > 1 && chosen, el(".legend", {}, legend)), grid),
    diagram.element);
  const effort = ["candidates", "runs"].map((name) => [name, data[name].toLocaleString("en")]);
  fill(document.getElementById("side"), inspector.element,
    card("Search", pairs([["for the", data.goal], ...effort, ["took", duration(data.seconds)]]),
      data.notes.map((note) => el("p.note", {}, note))),
    paramsCard(data.params));
  await draw();
  return { data, diagram };
}
