// A plot of a metric against an input, with a point for each task.

const PLOT = { height: 280, left: 64, right: 24, top: 24, bottom: 44, reach: 14 }; // pixels

const figureText = (x) => (x && (Math.abs(x) < 1e-3 || Math.abs(x) >= 1e6) ? Number(x.toPrecision(4)).toExponential() : String(Number(x.toPrecision(6))));

// A scale gives a value its share of an axis, and has ticks of a value and a name.
function scaleOf(values, most) {
  const distinct = [...new Set(values)];
  if (distinct.every(Number.isFinite)) return numberScale(distinct, most);
  const names = sortedBy(distinct, (value) => value, 1), places = new Map(names.map((name, i) => [name, i]));
  const ticks = names.filter((_, i) => i % Math.ceil(names.length / most) === 0).map((name) => [name, String(name)]);
  return { share: (value) => (places.get(value) + 0.5) / names.length, ticks };
}

function numberScale(distinct, most) {
  const sorted = Float64Array.from(distinct).sort(), low = sorted[0], high = sorted.at(-1);
  // Values that crowd at the low end, as learning rates do, are easier to tell apart by their logarithms.
  const log = low > 0 && high / low >= 100 && sorted[(sorted.length - 1) >> 1] < high / 8;
  const warp = log ? Math.log10 : Number, margin = (warp(high) - warp(low)) * 0.05 || Math.abs(low) / 2 || 1;
  const from = warp(low) - margin, span = warp(high) + margin - from;
  const step = Math.max(roundStep(span / most, 1), log ? 1 : 0), first = Math.ceil(from / step);
  const ticks = Array.from({ length: clamp(Math.floor((from + span) / step) - first + 1, 0, most + 1) }, (_, i) => (first + i) * step)
    .map((tick) => (log ? 10 ** tick : tick)).map((tick) => [tick, figureText(tick)]);
  return { share: (value) => (warp(value) - from) / span, ticks, log };
}

class Plot {
  points = [];

  constructor(canvas) {
    Object.assign(this, { canvas, painter: new Painter(canvas) });
    canvas.style.height = `${PLOT.height}px`;
    canvas.onpointermove = (event) => {
      const point = this.pointAt(event);
      if (point) showTip(event, this.series.tip(point.row));
      else hideTip();
    };
    canvas.onpointerleave = hideTip;
    canvas.onclick = (event) => this.pointAt(event) && this.series.open(this.pointAt(event).row);
    addEventListener("resize", () => this.draw());
  }

  // A series has rows, the columns x and y with a name and values, and for a row a colour, a tip and a way to open it.
  show(series) {
    this.series = series;
    this.canvas.ariaLabel = `Plot of ${series.y.Name} against ${series.x.Name}. The table below has the same values.`;
    this.draw();
  }

  pointAt({ offsetX, offsetY }) {
    let found, least = PLOT.reach;
    for (const point of this.points) {
      const away = Math.hypot(point.x - offsetX, point.y - offsetY);
      if (away < least) [found, least] = [point, away];
    }
    return found;
  }

  draw() {
    if (!this.series) return;
    const { painter, canvas } = this, { pen } = painter, { rows, x, y, colour } = this.series;
    const width = canvas.clientWidth - PLOT.left - PLOT.right, height = PLOT.height - PLOT.top - PLOT.bottom;
    painter.reset(canvas.clientWidth, PLOT.height);
    this.points = [];
    if (!rows.length || width <= 0) return;
    const across = scaleOf(rows.map((row) => x.values[row]), Math.max(3, Math.floor(width / 90)));
    const up = scaleOf(rows.map((row) => y.values[row]), 6);
    const xOf = (value) => PLOT.left + across.share(value) * width, yOf = (value) => PLOT.top + (1 - up.share(value)) * height;
    const { line, soft, ink } = painter.colours, title = (column, scale) => column.Name + (scale.log ? " (logarithmic)" : "");
    painter.write(ink, title(y, up), { x: 16, y: 0, w: width, h: 16 });
    pen.textAlign = "right";
    for (const [value, name] of up.ticks) {
      painter.fill(line, { x: PLOT.left, y: Math.round(yOf(value)), w: width, h: 1 });
      painter.write(soft, name, { x: PLOT.left - 8, y: yOf(value) - 8, w: PLOT.left - 10, h: 16 });
    }
    pen.textAlign = "center";
    for (const [value, name] of across.ticks) {
      painter.fill(line, { x: Math.round(xOf(value)), y: PLOT.top, w: 1, h: height + 4 });
      painter.write(soft, name, { x: xOf(value), y: PLOT.top + height + 6, w: width / across.ticks.length, h: 16 });
    }
    painter.write(ink, title(x, across), { x: PLOT.left + width / 2, y: PLOT.height - 20, w: width, h: 16 });

    this.points = rows.map((row) => ({ row, x: xOf(x.values[row]), y: yOf(y.values[row]) }));
    const radius = rows.length > 2000 ? 1.5 : rows.length > 200 ? 3 : 4.5;
    const painted = new Set(); // in a large sweep, most points fall on others
    for (const point of this.points) {
      const pixel = Math.round(point.y / radius) * 1e4 + Math.round(point.x / radius);
      if (painted.has(pixel)) continue;
      painted.add(pixel);
      pen.fillStyle = painter.stage(colour(point.row));
      pen.beginPath();
      pen.arc(point.x, point.y, radius, 0, 2 * Math.PI);
      pen.fill();
    }
  }
}
