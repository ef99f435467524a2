// The top of the page, and the graph's params.

/** Fills the header. The verdict is a text and its tone: good, bad, warn or plain. */
function showHeader(data, [text, tone], facts) {
  const all = [data.rig && `rig ${data.rig}`, amount(data.rate, "Hz", 8), ...facts].filter(Boolean);
  fill(document.getElementById("header"),
    el("h1", {}, data.title),
    el(`span.verdict.${tone}`, {}, text),
    el("p", { title: data.description }, data.description),
    el(".facts", {}, all.map((fact) => el("span", {}, fact))));
}

function paramsCard(params) {
  const value = (text, changed) => (changed ? el("mark", { title: "Set for this run" }, text) : text);
  return params.length && card("Params", pairs(params.map(([name, text, changed]) => [name, value(text, changed)])));
}
