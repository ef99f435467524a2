// The card of tunable params.

const ONE_LINE = 18; // the most letters of name, value and unit that leave room for a slider between them

/** One number or choice. It sends when it is let go, and otherwise shows what the run has. */
class Control {
  /** `change` takes a request to the run, and gives why it was refused or nothing. */
  constructor({ name, choices, step, unit = "", listed }, element, change) {
    Object.assign(this, { name, element: listed ? element : null, label: listed ? `${name}.${element}` : name, unit, change });
    if (choices) {
      this.box = el("select", { onchange: () => this.send(this.box.value) },
        choices.map((value) => el("option", { value }, value)));
    } else {
      this.box = this.makeBox();
      this.slider = this.makeSlider(step);
    }
    Object.assign(this.box, { ariaLabel: this.label, autocomplete: "off" });
    this.refusal = el("p.refusal", { role: "alert" });
    this.row = el(".control", {}, el("span.name", {}, this.label), this.box,
      this.slider && [el("span.unit", {}, unit), this.slider], this.refusal);
  }

  /** Makes the text box. Only Enter sends, so that a click elsewhere, such as on Stop, sends no half-typed number. */
  makeBox() {
    const box = el("input", { spellcheck: false, onblur: () => this.letGo(), oninput: () => this.hold(box.value) });
    box.addEventListener("keydown", ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing) this.send(box.value);
      if (key === "Escape") this.letGo();
    });
    return box;
  }

  makeSlider(step) {
    const slider = el("input", { type: "range", step, ariaLabel: `${this.label} slider` });
    slider.oninput = () => this.hold(slider.value);
    slider.onchange = () => this.send(slider.value);
    slider.onblur = () => this.letGo();
    // A drag that ends where it began changes nothing. The wait is for "change", which comes after this.
    slider.onpointerup = () => setTimeout(() => this.letGo());
    return slider;
  }

  hold(text) {
    this.held = true;
    this.write(text);
  }

  letGo() {
    this.held = false;
    this.draw();
  }

  /** Sends a value. While one is on its way, only the newest of those after it is kept. */
  async send(value) {
    Object.assign(this, { next: value, held: false });
    if (this.busy) return;
    this.row.ariaBusy = this.busy = true;
    while (this.next !== null) {
      const asked = { name: this.name, element: this.element, value: this.next };
      this.next = null;
      const refused = await this.change(asked);
      const [reason, ...quoted] = (refused ?? "").split("\n"); // a formula, with a mark under its mistake
      fill(this.refusal, refused && prose(`Refused: ${reason}`), quoted.length && el("pre", {}, `\n${quoted.join("\n")}`));
      if (refused) this.row.scrollIntoView({ block: "nearest" });
    }
    this.row.ariaBusy = this.busy = false;
    this.draw();
  }

  show(value, range) {
    if (value === this.value && String(range) === String(this.range)) return;
    Object.assign(this, { value, range });
    this.draw();
  }

  draw() {
    if (this.held || this.busy) return;
    if (this.slider) {
      const [min, max] = this.range;
      this.box.title = this.slider.title = `${min} to ${max} ${this.unit}`.trim();
      Object.assign(this.slider, { min, max, value: this.value });
      for (const next of [min + +this.slider.step, max - this.slider.step]) this.makeRoom(String(+next.toPrecision(12)));
    }
    this.write(String(this.value));
  }

  write(text) {
    if (this.box.value !== text) this.box.value = text;
    this.makeRoom(text);
  }

  /** Widens the box for a text. It never shrinks, as a slider must not move under a drag. */
  makeRoom(text) {
    this.letters = Math.max(this.letters ?? 0, text.length);
    this.box.style.setProperty("--letters", this.letters);
  }
}

class Tuning {
  constructor(title, { controls }) {
    Object.assign(this, { revision: 0, queue: Promise.resolve(), reachable: true });
    // The run takes one change at a time.
    const change = (asked) => (this.queue = this.queue.then(() => this.post(asked)));
    this.controls = controls.map((each) => each.values.map((_, element) => new Control(each, element, change)));
    const save = el("button.chip", { onclick: () => this.save(`${title}.params.yaml`) }, "Save params");
    this.fields = el("fieldset", {}, this.controls.flat().map(({ row }) => row));
    this.element = card("Tune", controls.length ? [this.fields, el(".chips", {}, save)]
      : el("p.note", {}, prose("List params under `tunable` in the graph to change them here.")));
    const longest = (texts) => Math.max(0, ...texts.map((text) => String(text).length));
    const columns = [this.controls.flat().map(({ label }) => label), this.controls.flat().map(({ unit }) => unit),
      controls.flatMap(({ values, ranges = [] }) => [...values, ...ranges.flat()])];
    this.fields.classList.toggle("stacked", columns.reduce((sum, texts) => sum + longest(texts), 0) > ONE_LINE);
  }

  /** Posts a change, unless the run is out of reach: it would then be made later, when nobody expects it. */
  async post(asked) {
    if (!this.reachable) return "the run is out of reach.";
    const { refused, tuning } = await command("change", asked);
    if (tuning) this.show(tuning);
    return refused;
  }

  /** Shows the run's values, unless they are old: a feed that set out before a change may arrive after it. */
  show({ controls, file, revision }) {
    if (revision < this.revision) return;
    Object.assign(this, { file, revision });
    controls.forEach(({ values, ranges }, i) => values.forEach((value, j) => this.controls[i][j].show(value, ranges?.[j])));
  }

  /** Disables the controls once the run ends. A silence does not, so what is being typed outlasts it. */
  showState(state) {
    this.fields.disabled = ["ended", "stopping"].includes(state);
    this.reachable = IN_REACH.includes(state);
  }

  save(download) {
    el("a", { download, href: `data:application/yaml;charset=utf-8,${encodeURIComponent(this.file)}` }).click();
  }
}
