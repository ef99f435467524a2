// The marks of a run's events on one plot. A click on one goes to its time.

function eventColour(kind) {
  return { fault: "var(--bad)", broken: "var(--bad)", change: "var(--change)" }[kind] ?? "var(--warn)";
}

class Marks {
  constructor(store, timeline) {
    Object.assign(this, { store, timeline, element: el(".marks") });
  }

  /** Places the marks. Only those of events on `signals` have a flag and a Tab stop: the Events card has them all. */
  draw(signals) {
    const { start, end } = this.timeline;
    this.store.events.forEach((event, index) => {
      const mark = this.element.children[index] ?? this.element.appendChild(this.make(event));
      const flagged = signals.includes(event.signal);
      mark.hidden = event.t < start || event.t > end + 1.5 / this.store.rate;
      mark.tabIndex = flagged ? 0 : -1;
      mark.style.left = `min(${this.timeline.across(event.t)}, 100% - 2px)`;
      mark.classList.toggle("flagged", flagged);
      mark.classList.toggle("late", event.t > (start + end) / 2);
    });
  }

  get flagged() {
    return Boolean(this.element.querySelector(".flagged:not([hidden])"));
  }

  make({ t, kind, text, metric }) {
    const flag = `${metric ? `${metric} broke` : kind} at ${amount(t, "s", 9)}`;
    const onclick = () => this.timeline.seek(t);
    return el("button.mark", { time: t, title: text, style: `color: ${eventColour(kind)}`, onclick }, el("span.flag", {}, flag));
  }
}
