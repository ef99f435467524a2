// The block diagram, one sheet at a time. Each sheet and each chosen block is a step in the browser's history.

/** Whether a dotted name is another, or names something inside it. */
function isWithin(name, outer) {
  return `${name}.`.startsWith(`${outer}.`);
}

class Diagram {
  /** `onWire` is given the index of the wire's signal, and `onBlock` the name of the chosen block, if there is one. */
  constructor(data, { onWire, onBlock, hint }) {
    this.title = data.title;
    this.signals = data.signals ?? [];
    this.sheets = new Map(data.sheets.map((sheet) => [sheet.name, sheet]));
    this.onWire = onWire;
    this.onBlock = onBlock;
    this.plotted = new Set();
    this.chosen = this.faulty = null;
    this.trail = el("nav.trail", { ariaLabel: "Open subgraphs" });
    this.paper = el(".paper");
    this.viewport = new Viewport(this.paper);
    const bar = el(".bar", {}, this.trail, el("span.hint", {}, hint),
      button("−", "Zoom out", () => this.viewport.zoom(1 / 1.5)),
      button("+", "Zoom in", () => this.viewport.zoom(1.5)),
      button("Fit", "Fit the diagram", () => this.viewport.fit()),
      button("Tall", "Make the diagram taller or shorter", () => this.element.classList.toggle("tall")));
    const end = el("span", { tabIndex: -1 });
    const skip = el("button.chip.skip", { onclick: () => end.focus() }, "Skip the diagram");
    this.element = el("section.panel.diagram", {}, bar, skip, this.paper, end);
    history.replaceState({ sheet: "", block: null }, "");
    window.addEventListener("popstate", ({ state }) => state && this.show(state));
    this.open("");
    const size = this.viewport.size;
    if (size) this.paper.style.cssText = `--shape: ${size.width} / ${size.height + 30}; --most: ${1.3 * size.height + 30}px`;
  }

  /** Shows a sheet and a block on it, as a new step in the history. */
  go(sheet, block = null) {
    if (sheet !== this.name || block !== this.chosen) history.pushState({ sheet, block }, "");
    this.show({ sheet, block });
  }

  /** Shows a sheet and a block on it. The focus goes to what was left, so that the keyboard keeps its place. */
  show({ sheet, block }) {
    const moved = sheet !== this.name;
    const left = moved ? this.name : this.chosen;
    if (moved) this.open(sheet);
    this.chosen = block;
    for (const { element, name } of this.nodes) element.classList.toggle("chosen", name === block);
    this.onBlock(block);
    if (!block && (moved || left)) (this.holder(left) ?? this.trail.lastChild).focus();
  }

  open(name) {
    const sheet = this.sheets.get(name);
    this.name = name;
    const outer = [...this.sheets.keys()].filter((other) => !other || isWithin(name, other));
    fill(this.trail, outer.map((other) =>
      el("button", { onclick: () => this.go(other) }, other.split(".").at(-1) || this.title)));
    fill(this.paper, sheet.svg ? this.picture(sheet) : this.list(sheet));
    this.viewport.show(this.paper.querySelector("svg"));
    this.mark(this.plotted);
    this.blame(this.faulty);
  }

  /** Makes a sheet's SVG answer to clicks and keys. It is safe to parse, as svg.py has escaped all its text. */
  picture(sheet) {
    const svg = new DOMParser().parseFromString(sheet.svg, "image/svg+xml").documentElement;
    const signals = new Map(sheet.wires);
    this.wires = [...svg.querySelectorAll(".wire, .stub")].map((element) =>
      ({ element, signal: signals.get(element.id) ?? null }));
    for (const { element, signal } of this.wires) {
      for (const line of element.querySelectorAll("polyline")) {
        element.prepend(line.cloneNode());
        element.firstChild.classList.add("reach");
      }
      const { source, target } = element.dataset;
      const label = target ? `${source} to ${target}` : (this.signals[signal]?.label ?? "an output");
      this.pressable(element, `Plot ${label}`, () => this.onWire(signal));
      element.onpointerenter = () => this.light(signal);
      element.onpointerleave = () => this.light();
    }
    const nodes = [...svg.querySelectorAll(".node")].map((element) => ({ element, name: element.dataset.name }));
    this.nodes = nodes.filter(({ name }) => name !== sheet.name);
    for (const { element, name } of this.nodes) this.pressable(element, `Open ${name}`, () => this.choose(name));
    return svg;
  }

  list(sheet) {
    this.wires = [];
    this.nodes = sheet.nodes.map((name) => ({ name, element: el("button.chip", { onclick: () => this.choose(name) }, name) }));
    return el(".listing", {},
      el("p.note", {}, `There was no room to draw these ${counted(sheet.size, "block")}, so they are listed.`),
      this.nodes.map(({ element }) => element));
  }

  pressable(element, label, press) {
    Object.assign(element, { tabIndex: 0, role: "button", ariaLabel: label, onclick: press });
    onKeys(element, { Enter: press, " ": press });
  }

  /** What stands for a block on the open sheet: itself, or the subgraph that it is in. */
  holder(block) {
    return block ? this.nodes.find(({ name }) => isWithin(block, name))?.element : undefined;
  }

  choose(name) {
    if (this.sheets.has(name)) this.go(name);
    else this.go(this.name, name);
  }

  /** Opens a subgraph, or else the sheet that a block is on, and shows the block. */
  find(name) {
    const sheet = [...this.sheets.keys()].findLast((other) => !other || isWithin(name, other));
    this.go(sheet, sheet === name ? null : name);
    const node = this.holder(this.chosen);
    if (node && this.viewport.picture) this.viewport.reveal(node);
  }

  /** Marks the block that ended the run. */
  blame(block) {
    this.faulty = block;
    this.holder(block)?.classList.add("faulty");
  }

  /** Marks the wires that carry any of a set of signals. */
  mark(plotted) {
    this.plotted = plotted;
    for (const { element, signal } of this.wires) element.classList.toggle("plotted", plotted.has(signal));
  }

  /** Highlights the wires that carry a signal, or none. */
  light(lit) {
    for (const { element, signal } of this.wires) element.classList.toggle("lit", signal === lit);
  }
}
