// How one bar of the timeline looks. Each outcome has a shape of its own, so
// that none depends on colour.

const crossPlace = ({ x, y, w, h }) => ({ x: x + Math.min(w / 2, 8), y: y + Math.min(h / 2, 8) });

class Painter {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  // reset clears the canvas, and takes up the present size and theme.
  reset(width, height) {
    const style = getComputedStyle(document.documentElement);
    const read = (name) => style.getPropertyValue(`--${name}`).trim();
    const names = ["card", "well", "line", "ink", "soft", "bad", "idle", "on-stage", "on-bad"];
    this.colours = Object.fromEntries(names.map((name) => [name, read(name)]));
    this.stageColours = Array.from({ length: STAGE_COLOURS }, (_, i) => read(`stage${i}`));
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11px ${read("sans")}`;
    this.pen.textBaseline = "middle";
    this.hatches = new Map();
  }

  stage(stage) {
    return this.stageColours[stage % STAGE_COLOURS];
  }

  fill(colour, { x, y, w, h }) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, w, h);
  }

  outline(colour, { x, y, w, h }) {
    this.pen.strokeStyle = colour;
    this.pen.strokeRect(x + 0.5, y + 0.5, Math.max(0, w - 1), Math.max(0, h - 1));
  }

  faint(alpha, draw) {
    this.pen.globalAlpha = alpha;
    draw();
    this.pen.globalAlpha = 1;
  }

  hatch(colour) {
    if (!this.hatches.has(colour)) {
      const tile = Object.assign(el("canvas"), { width: 6, height: 6 }), pen = tile.getContext("2d");
      pen.fillStyle = colour;
      for (let x = -1; x < 6; x++) pen.fillRect(x, (11 - x) % 6, 2, 1);
      this.hatches.set(colour, this.pen.createPattern(tile, "repeat"));
    }
    return this.hatches.get(colour);
  }

  // write puts text in the middle of a box's height, cut to its width.
  write(colour, text, { x, y, w, h }) {
    if (w < 14 || h < 10) return;
    let shown = visible(text.slice(0, w / 3)).replace(/\s/g, " ");
    const width = this.pen.measureText(shown).width;
    if (width > w || text.length > w / 3) {
      const fits = Math.floor(shown.length * Math.min(1, (w - 12) / width));
      if (fits < 3) return;
      shown = `${shown.slice(0, fits)}…`;
    }
    this.pen.fillStyle = colour;
    this.pen.fillText(shown, x, y + h / 2 + 0.5, w);
  }

  // bar draws an attempt in some state, or a wait, and returns the colour for text on it.
  bar(state, colour, box) {
    const { colours } = this, { x, y, w, h } = box;
    switch (state) {
      case "succeeded":
        this.fill(colour, box);
        return colours["on-stage"];
      case "queued":
        // Thin bars lie on each other, where a faint ground would add up to a solid one.
        if (h >= 3) this.faint(0.15, () => this.fill(colour, box));
        this.fill(w < 3 ? colour : this.hatch(colour), box);
        return colours.ink;
      case "failed":
        this.fill(colours.bad, box);
        this.cross(crossPlace(box));
        return colours["on-bad"];
      case "cancelled":
        this.faint(0.35, () => this.fill(colours.idle, box));
        this.fill(colours.soft, { x, y: y + h / 2 - 1, w: Math.min(w, 12), h: Math.min(h, 2) });
        return colours.ink;
      default:
        this.faint(0.2, () => this.fill(colour, box));
        this.outline(colour, box);
        return colours.ink;
    }
  }

  // cross brings its own ground, as its bar may be smaller than it is.
  cross({ x, y }) {
    const { pen } = this, r = 2.5;
    this.fill(this.colours.bad, { x: x - 4, y: y - 4, w: 8, h: 8 });
    pen.strokeStyle = this.colours["on-bad"];
    pen.beginPath();
    pen.moveTo(x - r, y - r);
    pen.lineTo(x + r, y + r);
    pen.moveTo(x + r, y - r);
    pen.lineTo(x - r, y + r);
    pen.stroke();
  }

  // retry folds down the first corner of a bar.
  retry({ x, y, h }) {
    const { pen } = this, size = clamp(h / 2, 4, 8);
    pen.fillStyle = this.colours.ink;
    pen.beginPath();
    pen.moveTo(x, y);
    pen.lineTo(x + size, y);
    pen.lineTo(x, y + size);
    pen.fill();
  }

  timer(box) {
    this.faint(0.55, () => this.fill(this.colours["on-stage"], box));
  }
}

// legend explains the colours and shapes that this run's timeline has.
function legend() {
  const states = new Set(attempts.State.map((state) => texts[state]));
  const bar = (state) => (p, box) => p.bar(state, p.colours.idle, box);
  const marked = (mark) => (p, box) => {
    p.bar("succeeded", p.colours.idle, box);
    mark(p, box);
  };
  const shapes = [
    ["in the queue", waits.At.length, bar("queued")],
    ["failed", states.has("failed"), bar("failed")],
    ["retry", attempts.Task.some((_, i) => isRetry(i)), marked((p, box) => p.retry(box))],
    ["cancelled", states.has("cancelled"), bar("cancelled")],
    ["not finished", states.has("running"), bar("running")],
    ["timer", spans.At.length, marked((p) => p.timer({ x: 3, y: 6, w: 14, h: 5 }))],
  ];
  return [
    ...stages.map((_, stage) => stageLabel(stage)),
    ...shapes.filter(([, present]) => present).map(([name, , draw]) => {
      const painter = new Painter(el("canvas"));
      painter.reset(22, 12);
      draw(painter, { x: 0, y: 0, w: 22, h: 12 });
      return el("span.row", painter.canvas, name);
    }),
  ];
}
