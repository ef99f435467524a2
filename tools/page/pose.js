// Draws the robots at the cursor. A pose with rows (x, y, mass) is a line in a plane. One with 13 columns is solids
// in space, with z up: each row is a rounded box's centre, three half-axes and radius.

const SOLID_COLUMNS = 13;
const TURNS = [-1.2, -0.4]; // nearly from the side, and nearly from the front
const AROUND = Array.from({ length: 32 }, (_, i) => [Math.cos((i * Math.PI) / 16), Math.sin((i * Math.PI) / 16)]);
const placeOf = (actor) => (actor.columns === SOLID_COLUMNS ? actor : "plane");

class PoseView {
  constructor(store, timeline) {
    Object.assign(this, { store, timeline, turn: null, rise: 0.2 });
    this.canvas = el("canvas.pose", { tabIndex: 0, role: "img", ariaLabel: "The robot at the cursor" });
    this.element = card("Pose", this.canvas);
    this.element.hidden = true;
    const draw = oncePerFrame(() => this.draw());
    const refit = () => {
      this.extent = null;
      draw();
    };
    timeline.addEventListener("cursor", draw);
    store.addEventListener("data", refit);
    new ResizeObserver(draw).observe(this.canvas);
    const orbit = (right, down) => {
      this.turn -= right / 100;
      this.rise = clamp(this.rise + down / 100, 0, 1.5);
      refit();
    };
    onDrag(this.canvas, (event, _, last) => orbit(event.clientX - last.clientX, event.clientY - last.clientY));
    onKeys(this.canvas, arrows((right, down) => orbit(15 * right, 15 * down)));
    draw();
  }

  /** A vector in space as [right, up, toward the viewer]. */
  project([x, y, z]) {
    const [cos, sin] = [Math.cos(this.turn), Math.sin(this.turn)];
    const [near, lean] = [x * cos + y * sin, this.rise];
    return [y * cos - x * sin, z * Math.cos(lean) - near * Math.sin(lean), near * Math.cos(lean) + z * Math.sin(lean)];
  }

  /** Each solid's farthest point in each direction of the picture, the far solids first. */
  solids(pose) {
    const seen = pose.map((row) => [...[0, 3, 6, 9].map((at) => this.project(row.subarray(at))), row[12]]);
    return seen.sort((a, b) => a[0][2] - b[0][2]).map(([centre, a, b, c, radius]) => AROUND.map((way) =>
      [0, 1].map((i) => [a, b, c].reduce(
        (sum, axis) => sum + Math.sign(axis[0] * way[0] + axis[1] * way[1]) * axis[i], centre[i] + radius * way[i]))));
  }

  /** The box that the robots keep within, as [left, right, bottom, top]. */
  measure(actors) {
    const box = [Infinity, -Infinity, Infinity, -Infinity];
    for (const { columns, frames } of actors) {
      const solid = columns === SOLID_COLUMNS;
      for (const { pose } of frames.filter((_, i) => !solid || i % Math.ceil(frames.length / 20) === 0)) {
        for (const [x, y] of solid ? this.solids(pose).flat() : pose) {
          box.splice(0, 4, Math.min(box[0], x), Math.max(box[1], x), Math.min(box[2], y), Math.max(box[3], y));
        }
      }
    }
    return box;
  }

  /** The one of TURNS from which the robots look wider. */
  widestTurn(actors) {
    const [side, front] = TURNS.map((turn) => {
      this.turn = turn;
      const [left, right] = this.measure(actors);
      return right - left;
    });
    return TURNS[front > side ? 1 : 0];
  }

  draw() {
    const actors = [...this.store.actors.values()];
    this.element.hidden = !actors.length;
    if (!actors.length) return;
    this.turn ??= this.widestTurn(actors);
    const [left, edge, bottom, top] = (this.extent ??= this.measure(actors));
    // Solid robots would hide one another, so each has a place of its own. Those in a plane share one.
    const places = [...new Set(actors.map(placeOf))];
    const spacing = 1.1 * (edge - left);
    const right = edge + spacing * (places.length - 1);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const scale = Math.min((width - 40) / (right - left || 1e-9), (height - 36) / (top - bottom || 1e-9), 1e4);
    let shift = 0;
    const toCanvas = ([x, y]) =>
      [width / 2 + (x + shift - (left + right) / 2) * scale, height / 2 - (y - (bottom + top) / 2) * scale];
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.lineJoin = pen.lineCap = "round";
    const trace = (points, colour, lineWidth) => {
      Object.assign(pen, { strokeStyle: colour, lineWidth }).beginPath();
      for (const point of points) pen.lineTo(...toCanvas(point));
      pen.stroke();
    };
    const disc = (point, radius, colour) => {
      Object.assign(pen, { fillStyle: colour }).beginPath();
      pen.arc(...toCanvas(point), radius, 0, 2 * Math.PI);
      pen.fill();
    };
    const names = [...this.store.actors.keys()];
    trace([[left - width / scale, 0], [right + width / scale, 0]], "#c9ced6", 1);
    actors.forEach((actor, index) => {
      const { columns, frames } = actor;
      shift = spacing * places.indexOf(placeOf(actor));
      const { t, pose } = frames.findLast((frame) => frame.t <= this.timeline.cursor + 1e-9) ?? frames[0];
      const colour = colourOf(2 * index);
      Object.assign(pen, { fillStyle: "#667080", font: "11px system-ui" });
      if (!index) pen.fillText(`${number(t, 6)} s`, 8, 16);
      if (columns === SOLID_COLUMNS) {
        if (places.length > 1) {
          const name = names[index];
          pen.fillText(name, toCanvas([(left + edge) / 2, 0])[0] - pen.measureText(name).width / 2, height - 4);
        }
        for (const outline of this.solids(pose)) {
          trace([...outline, outline[0]], colour, 2);
          Object.assign(pen, { fillStyle: "#dbe6f7" }).fill();
        }
        return;
      }
      trace(frames[0].pose, "#dfe3e9", 6);
      trace(pose, colour, 6);
      for (const point of pose) disc(point, 2, "#fff");
      for (const point of pose) disc(point, Math.min(6 * Math.cbrt(Math.max(point[2], 0)), 24), COLOURS[1]);
    });
  }
}
