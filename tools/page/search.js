// Finds a signal, an element, a metric or a block by a part of any of its names, and blocks by their type.

const MOST_FOUND = 24;

/** All that can be found, each with its `names`, a `kind` and what to `open`. A block's kind is its type. */
function searchEntries({ signals, metrics, blocks, sheets }, onSignal, onBlock) {
  const ofSignal = ({ aliases, elements }, index) => [
    { names: aliases, kind: "plot", open: () => onSignal(index) },
    ...elements.filter(({ name }) => name).map(({ name, channel }) =>
      ({ names: aliases.map((alias) => `${alias}.${name}`), kind: "plot", open: () => onSignal(index, channel) })),
  ];
  const ofBlock = ({ name, type }) => ({ names: [name], kind: type, typed: true, open: () => onBlock(name) });
  return [
    ...signals.flatMap(ofSignal),
    ...metrics.map(({ name, signal }) => ({ names: [name], kind: "metric", open: () => onSignal(signal) })),
    ...[...blocks, ...sheets.filter(({ name }) => name)].map(ofBlock),
  ];
}

/** The entries that hold all the words, each under its name that does, the shortest first. */
function matching(entries, words) {
  const holds = (text) => words.every((word) => text.toLowerCase().includes(word));
  const found = entries.flatMap((entry) => {
    const name = entry.names.find(holds);
    if (name) return { ...entry, name, rank: name.length };
    return entry.typed && holds(`${entry.names[0]} ${entry.kind}`) ? { ...entry, name: entry.names[0], rank: 1e9 } : [];
  });
  return found.sort((a, b) => a.rank - b.rank);
}

function searchCard(data, onSignal, onBlock) {
  const entries = searchEntries(data, onSignal, onBlock);
  const chips = el(".chips");
  const input = el("input", { type: "search", placeholder: "Find a signal, a block or a type", ariaLabel: "Find" });
  input.oninput = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = words.length ? matching(entries, words) : [];
    fill(chips,
      found.slice(0, MOST_FOUND).map(({ name, kind, open }) =>
        el("button.chip", { onclick: open }, name, el("span.unit", {}, kind))),
      found.length > MOST_FOUND && el("p.note", {}, `and ${(found.length - MOST_FOUND).toLocaleString("en")} more`),
      words.length && !found.length && el("p.note", {}, "Nothing has that name."));
  };
  onKeys(input, { Enter: () => chips.querySelector("button")?.click() });
  return el("section.search", {}, input, chips);
}
