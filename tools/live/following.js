// A timeline that scrolls with the run, until it is frozen to look back.

const WINDOWS = [2, 10, 30, 60];

/** The live timeline. While it is frozen its store stays as it is, and the newest rows wait. */
class Following extends Timeline {
  constructor(store) {
    super(store);
    const longer = Math.max(1, 10 / store.rate);
    Object.assign(this, { waiting: [], keep: WINDOWS.at(-1) * longer });
    this.width = el("select", { ariaLabel: "Time shown", onchange: () => this.resize() },
      WINDOWS.map((seconds) => el("option", { value: seconds * longer, selected: seconds === 10 },
        amount(seconds * longer, "s"))));
    this.playButton.title = this.playButton.ariaLabel = "Freeze the plots, or follow the run";
    this.controls = [this.playButton, this.slider, this.clock, this.hint, this.zoomButtons, this.width];
    this.play(true);
  }

  /** Takes a `chunk` for Store.append, and the `actors` for Store.appendPoses. */
  receive(rows) {
    const oldest = rows.chunk.until - this.keep * this.store.rate;
    this.waiting = [...this.waiting.filter(({ chunk }) => chunk.until > oldest), rows];
    if (this.playing) this.catchUp();
  }

  catchUp() {
    const { store, keep } = this;
    for (const { chunk, actors } of this.waiting.splice(0)) {
      if (chunk.tick > store.ticks) store.trim(chunk.tick / store.rate); // no line may be drawn across the gap
      store.append(chunk);
      for (const actor of actors) store.appendPoses(actor);
    }
    if (store.end - store.start > 1.2 * keep) {
      store.trim(store.end - keep);
      store.changed();
    }
  }

  resize() {
    if (this.playing) return this.onData();
    const end = Math.min(this.end, this.store.end);
    this.zoom(end - this.width.value, end);
  }

  play(playing) {
    this.playing = playing;
    this.playButton.textContent = playing ? "Freeze" : "Follow";
    if (!playing) return;
    this.catchUp();
    this.onData();
  }

  onData() {
    const { rate, start, end } = this.store;
    Object.assign(this.slider, { min: Math.round(start * rate), max: Math.round(end * rate) });
    if (!this.playing) return;
    this.end = Math.max(end, +this.width.value);
    this.start = this.end - this.width.value;
    this.zoomed = false;
    this.hint.textContent = "Drag a plot to zoom";
    this.dispatchEvent(new Event("range"));
    this.point(end);
  }

  seek(t) {
    this.play(false);
    if (t > this.store.end) this.catchUp(); // an event that came after the freeze
    super.seek(t);
  }

  zoom(start, end) {
    this.play(false);
    super.zoom(start, end);
  }
}
