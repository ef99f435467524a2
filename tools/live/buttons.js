// Stop, pause and speed.

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 5, 10, 100];

/** The run's buttons. They are never redrawn, so no press is lost. `onPace` is given a speed, and whether to pause. */
class Buttons {
  constructor({ simulated, readOnly }, { onStop, onPace }) {
    this.speed = el("select", { ariaLabel: "Speed", onchange: () => onPace(+this.speed.value, this.paused) },
      SPEEDS.map((value) => el("option", { value, selected: value === 1 }, `${value}×`)));
    this.pause = el("button", { onclick: () => onPace(+this.speed.value, !this.paused) }, "Pause");
    const title = simulated || readOnly ? "End the run" : "Take the safe stop, and end the run";
    this.stop = el("button.stop", { title, onclick: onStop }, "Stop");
    // It acts as it goes down, so that a hurried press that slides off still counts. Ctrl makes a Mac's a right click.
    this.stop.addEventListener("pointerdown", ({ button, ctrlKey }) => {
      if (button === 0 && !ctrlKey) onStop();
    });
    this.element = el(".buttons", {}, this.stop, simulated && [this.pause, this.speed]);
  }

  show(state, speed) {
    this.paused = state === "paused";
    const label = this.paused ? "Resume" : "Pause";
    if (label !== this.pause.textContent) this.pause.textContent = label;
    if (speed !== this.shownSpeed) this.showSpeed(speed);
    this.pause.disabled = this.speed.disabled = !IN_REACH.includes(state);
    this.stop.disabled = state === "ended";
  }

  showSpeed(speed) {
    this.speed.value = this.shownSpeed = speed;
  }
}
