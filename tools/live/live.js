// Puts together the live page, and keeps it up to date.

const STATES = {
  waiting: ["Starting", "plain"], running: ["Running", "good"], paused: ["Paused", "warn"],
  stopping: ["Stopping", "warn"], stalled: ["Not responding", "bad"], lost: ["Link lost", "bad"],
};
const UNCONFIRMED = ["Stop not confirmed", "bad"];
const STOP_PATIENCE = 1000; // ms
const WARNINGS = {
  lost: "The link to the run is lost, and this page is out of date.\n" +
    "The run may still be going: stop it with Ctrl-C in its terminal.",
  stalled: "The run is not responding, and this page is out of date.\n" +
    "It may be suspended, or hung in a block. In its terminal, fg resumes it, and Ctrl-C twice ends a hang.",
  unconfirmed: "Stop is not confirmed, and is being sent again.\n" +
    "Press Ctrl-C in the run's terminal. If a robot is moving, cut its power.",
};
const READ_ONLY = "Read-only: nothing is enabled.\nThe joints are only read, and Stop only ends the run.";

class LivePage {
  constructor(data) {
    Object.assign(this, runPage(data, Following), { ticks: 0, missed: 0, speed: 1, drawn: new Map() });
    this.readouts = this.diagram ? new Readouts(this) : null;
    this.buttons = new Buttons(data, { onStop: () => this.stop(), onPace: (speed, paused) => this.pace(speed, paused) });
    this.banner = el("p.banner", { role: "status", hidden: true });
    document.getElementById("main").prepend(this.banner);
    document.body.prepend(this.buttons.element); // so that Stop is the first thing that Tab reaches
  }

  /** Sends Stop until the run itself confirms it: its server may outlive it, or answer while it hangs. */
  async stop() {
    if (this.stopAskedAt) return;
    this.stopAskedAt = performance.now();
    await stopUntil(() => {
      this.showState(this.state);
      return ["stopping", "ended"].includes(this.state);
    });
    this.stopAskedAt = null;
  }

  async pace(speed, paused) {
    const { refused } = await command("pace", { speed, paused });
    this.paceRefusal = refused && `The pace was not changed: ${refused}`;
    if (refused) this.buttons.showSpeed(this.speed);
    this.showState(this.state);
  }

  async take(feed) {
    if (feed.chunk) {
      const { low, high, until } = feed.chunk;
      const values = { low: await unpackFloats(low), high: high && (await unpackFloats(high)) };
      const actors = await Promise.all(feed.actors.map(async (each) => ({ ...each, values: await unpackFloats(each.values) })));
      await this.store.appendTransitions(feed.transitions);
      this.timeline.receive({ chunk: { ...feed.chunk, ...values, channels: this.data.channels }, actors });
      this.ticks = until;
    }
    if (feed.events.length) {
      this.store.appendEvents(feed.events);
      for (const { wording = {} } of feed.events) this.readouts?.reword(wording);
      document.querySelector(".events").scrollTop = 1e9;
    }
    this.missed += feed.missed;
    this.speed = feed.speed;
    this.showCards(feed);
    this.showState(feed.state);
  }

  showCards(feed) {
    const { data, store } = this;
    if (!this.tuning) {
      this.tuning = new Tuning(data.title, feed.tuning);
      document.querySelector(".search").after(this.tuning.element);
      const fixed = data.params.filter(([name]) => !feed.tuning.controls.some((control) => control.name === name));
      this.redraw("Params", fixed, () => paramsCard(fixed));
    }
    this.tuning.show(feed.tuning);
    const plot = (signal) => this.scopes.plot(signal);
    const early = feed.state !== "ended" || endedEarly(store.events);
    this.metrics = data.metrics.map((metric, i) => ({ ...metric, ...feed.scores[i] }));
    this.redraw("Metrics", [feed.scores, early], () => metricsCard(this.metrics, early, plot), feed.state === "ended");
    const lost = feed.dropped + this.missed;
    const notes = [...data.notes, ...(lost ? [`This page lacks ${counted(lost, "tick")}. The run was not affected.`] : [])];
    this.redraw("Timing", [feed.timing, notes, feed.state],
      () => timingCard({ ticks: this.ticks, rate: data.rate, timing: feed.timing, notes }, plot));
  }

  /** Replaces a card if its facts have changed, and keeps the focus. Until the `last` time, a press makes it wait. */
  redraw(title, facts, make, last = false) {
    const [old, key] = [document.querySelector(`.card[aria-label="${title}"]`), JSON.stringify(facts)];
    if (!old || (old.matches(":active") && !last) || this.drawn.get(title) === key) return;
    this.drawn.set(title, key);
    const focused = [...old.querySelectorAll("button")].indexOf(document.activeElement);
    const made = make();
    old.replaceWith(made || "");
    if (made) made.querySelectorAll("button")[focused]?.focus({ preventScroll: true });
  }

  showState(state) {
    if (state !== this.state) document.body.dataset.state = this.state = state;
    this.buttons.show(state, this.speed);
    this.tuning?.showState(state);
    const { verdict, text = "", alarm = false } = this.status();
    const key = JSON.stringify([verdict, text]);
    if (key === this.drawn.get("status")) return;
    this.drawn.set("status", key);
    showHeader(this.data, verdict, [this.data.readOnly && "read-only", `seed ${this.data.seed}`]);
    document.title = `${verdict[0]} · ${this.data.title} · blockrun`;
    Object.assign(this.banner, { hidden: !text, textContent: text }).classList.toggle("alarm", alarm);
  }

  /** The header's `verdict`, the banner's `text`, and whether that is an `alarm`. */
  status() {
    const { state, metrics, store: { events } } = this;
    if (state === "ended") {
      const last = events.filter(({ kind }) => ["fault", "signal", "stop"].includes(kind)).map(({ text }) => text);
      const alarm = events.some(({ kind }) => kind === "fault");
      return { verdict: verdictOf({ events, metrics }), text: ["The run has ended.", ...last].join("\n"), alarm };
    }
    if (this.stopAskedAt && state !== "stopping" && performance.now() - this.stopAskedAt >= STOP_PATIENCE) {
      return { verdict: UNCONFIRMED, text: [WARNINGS.unconfirmed, WARNINGS[state]].filter(Boolean).join("\n"), alarm: true };
    }
    if (WARNINGS[state]) return { verdict: STATES[state], text: WARNINGS[state], alarm: true };
    const verdict = STATES[this.stopAskedAt ? "stopping" : state];
    if (this.paceRefusal) return { verdict, text: this.paceRefusal, alarm: true };
    return { verdict, text: this.data.readOnly ? READ_ONLY : "" };
  }
}

async function main(data) {
  const page = new LivePage(data);
  page.showState("waiting");
  await new Promise((begun) => listen((feed) => page.take(feed).then(begun), () => begun(page.showState("lost"))));
  await page.scopes.open(data.shown);
  return page;
}
