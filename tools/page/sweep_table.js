// The runs of a sweep, as a table that can be sorted and narrowed to a point.

const ROWS_AT_ONCE = 200;

class SweepTable {
  constructor({ axes, metrics, runs, done }) {
    Object.assign(this, { runs, done, rows: ROWS_AT_ONCE, direction: 1 });
    const status = (run) => (run.fault ? "failed" : run.broken.length ? "broken" : "ok");
    this.columns = [
      ...axes.map(({ name, labels, values }, axis) => {
        const index = (run) => indicesOf(axes, run.point)[axis];
        return { name, key: (run) => values?.[index(run)] ?? index(run), cell: (run) => labels[index(run)] };
      }),
      { name: "seed", key: (run) => Number(run.seed), cell: (run) => run.seed },
      ...metrics.map(({ name, unit }, index) => ({
        name, unit, key: (run) => run.values[index],
        cell: (run) => el(run.broken.includes(name) ? "strong.bad" : "span", {}, number(run.shown[index], 17)),
      })),
      {
        name: "status", key: (run) => ["failed", "broken", "ok"].indexOf(status(run)),
        cell: (run) => [el(`span.state.${status(run) === "ok" ? "good" : "bad"}`, {}, status(run)), run.fault],
      },
    ];
    this.headings = this.columns.map((column) => el("th", {},
      el("button", { title: "Sort", onclick: () => this.sort(column) }, column.name, el("span.unit", {}, column.unit))));
    this.title = el("h3", { tabIndex: -1 });
    this.count = el("span.hint");
    this.body = el("tbody");
    this.all = button("All points", "Show the runs of every point", () => this.only());
    this.more = button("More", "Show more runs", () => {
      this.rows *= 5;
      this.draw();
    });
    this.element = el("section.panel.runs", {}, el(".bar", {}, this.title, this.count, this.all, this.more),
      el(".rows", {}, el("table", {}, el("thead", {}, el("tr", {}, this.headings)), this.body)));
    this.draw();
  }

  /** Narrows the table to some points, each with its `point` and `label`, or with none shows every run. */
  only(points) {
    this.points = points;
    this.draw();
    if (points) pointOut(this.element);
  }

  sort(column) {
    this.direction = column === this.sorted ? -this.direction : 1;
    this.sorted = column;
    this.draw();
  }

  draw() {
    const wanted = new Set(this.points?.map(({ point }) => point));
    const runs = this.runs.filter((run) => !this.points || wanted.has(run.point));
    const key = this.sorted?.key;
    // A run with no value comes last either way.
    if (key) runs.sort((a, b) => (key(a) === null) - (key(b) === null) || this.direction * (key(a) - key(b)));
    this.headings.forEach((heading, index) => {
      heading.ariaSort = this.columns[index] !== this.sorted ? null : this.direction > 0 ? "ascending" : "descending";
    });
    const shown = runs.slice(0, this.rows);
    const others = this.points?.length > 1 ? ` and ${counted(this.points.length - 1, "more point")}` : "";
    this.title.textContent = this.points?.[0].label ? `Runs at ${this.points[0].label}${others}` : "Runs";
    this.count.textContent = `${shown.length.toLocaleString("en")} of ${counted(this.done, "run")}`;
    const focused = document.activeElement;
    this.all.hidden = !this.points;
    this.more.hidden = shown.length === runs.length;
    if (focused.hidden) this.title.focus();
    fill(this.body, shown.map((run) => el("tr", {}, this.columns.map(({ cell }) => el("td", {}, cell(run))))));
  }
}
