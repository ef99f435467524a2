// The cursor and the range of time that all plots share, and the controls that move them.

/** The cursor and the range, in seconds. It sends a "cursor" or a "range" event when one moves. */
class Timeline extends EventTarget {
  constructor(store) {
    super();
    Object.assign(this, { store, cursor: 0, start: 0, end: store.end, zoomed: false });
    this.slider = el("input", { type: "range", min: 0, step: 1, ariaLabel: "Time" });
    this.slider.oninput = () => this.seek(this.slider.value / store.rate);
    this.clock = el("output.clock");
    this.playButton = button("▶", "Play or pause", () => this.play(!this.playing));
    this.whole = button("Whole run", "Show the whole run", () => this.zoom(0, Infinity));
    this.hint = el("span.how");
    this.zoomButtons = [
      button("−", "Show a longer span", () => this.stretch(2, this.cursor)),
      button("+", "Show a shorter span", () => this.stretch(0.5, this.cursor)),
    ];
    this.controls = [this.playButton, this.slider, this.clock, this.hint, this.zoomButtons, this.whole];
    store.addEventListener("data", () => this.onData());
    this.zoom(0, Infinity);
    this.point(0);
  }

  onData() {
    if (this.zoomed) this.zoom(this.start, this.end);
    else this.zoom(0, Infinity);
  }

  /** Puts the cursor on the tick nearest to a time. */
  point(t) {
    const { rate, start, end } = this.store;
    const tick = Math.round(clamp(t, start, end) * rate);
    this.cursor = tick / rate;
    this.slider.value = tick;
    this.clock.textContent = `${this.cursor.toFixed(clamp(Math.ceil(Math.log10(rate)), 0, 6))} s`;
    this.dispatchEvent(new Event("cursor"));
  }

  /** Stops playing, and moves the cursor to a time. */
  seek(t) {
    this.play(false);
    this.moveTo(t);
  }

  /** Moves the cursor, and the range too if that is needed to see it. */
  moveTo(t) {
    const half = (this.end - this.start) / 2;
    if (t < this.start || t > this.end) this.zoom(t - half, t + half);
    this.point(t);
  }

  zoom(start, end) {
    const whole = this.store.end - this.store.start;
    const width = Math.min(Math.max(end - start, 4 / this.store.rate), whole);
    this.start = clamp(start, this.store.start, this.store.end - width);
    this.end = this.start + width;
    this.zoomed = width < whole;
    this.whole.ariaDisabled = !this.zoomed; // a disabled button would drop the focus
    this.hint.textContent = this.zoomed ? "Shift-drag to pan" : "Drag a plot to zoom";
    this.slider.max = Math.round(this.store.end * this.store.rate);
    this.dispatchEvent(new Event("range"));
  }

  /** Widens the range by a factor, about a time. */
  stretch(factor, t) {
    t = clamp(t, this.start, this.end);
    this.zoom(t + (this.start - t) * factor, t + (this.end - t) * factor);
  }

  /** Plays at the true speed, or faster if the run would take more than a minute. */
  play(playing) {
    this.playing = playing;
    this.playButton.textContent = playing ? "❚❚" : "▶";
    cancelAnimationFrame(this.frame);
    const from = this.cursor < this.store.end ? this.cursor : 0;
    const began = performance.now();
    const speed = Math.max(1, (this.end - this.start) / 60);
    const step = () => {
      this.moveTo(from + (speed * (performance.now() - began)) / 1000);
      if (this.cursor < this.store.end) this.frame = requestAnimationFrame(step);
      else this.play(false);
    };
    if (playing) step();
  }

  /** Where a time is across a plot, in CSS. */
  across(t) {
    return `${(100 * (t - this.start)) / (this.end - this.start)}%`;
  }

  /** Lets the pointer on a plot move the cursor, zoom and pan. `snap` may choose a better time near its own. */
  attach(glass, snap) {
    const band = glass.appendChild(el(".band", { hidden: true }));
    const time = (event) => {
      const box = glass.getBoundingClientRect();
      return this.start + ((event.clientX - box.x) / box.width) * (this.end - this.start);
    };
    const ends = (...events) => events.map((event) => clamp(time(event), this.start, this.end)).sort((a, b) => a - b);
    glass.onpointermove = glass.onpointerup = (event) => {
      if (!this.playing) this.point(event.target.closest(".mark")?.time ?? snap(time(event)));
    };
    glass.ondblclick = () => this.zoom(0, Infinity);
    onDrag(glass, (event, start, last) => {
      const shift = time(last) - time(event);
      if (start.shiftKey) return this.zoom(this.start + shift, this.end + shift);
      const [from, to] = ends(start, event);
      band.hidden = false;
      Object.assign(band.style, { left: this.across(from), right: `calc(100% - ${this.across(to)})` });
    }, (event, start) => {
      band.hidden = true;
      if (!start.shiftKey && event.type === "pointerup") this.zoom(...ends(start, event));
    });
    glass.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.stretch(Math.exp(clamp(event.deltaY, -50, 50) / 150), time(event));
    }, { passive: false });
  }
}
