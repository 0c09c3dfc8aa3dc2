// The timeline: a canvas with a lane for each slot of each node, under the queue.

const RULER = 26; // pixels above the lanes
const ROW = { widest: 34, readable: 20 }; // pixels for a lane
const TALLEST = 520; // pixels for all lanes
const CROSS_REACH = 7; // pixels from the middle of a cross

// arrange gives each lane its bars in order of time, and a top and size in rows.
// The queue's lanes shrink, so that a large array of jobs leaves room for the work.
function arrange() {
  const lanes = report.Lanes.map((lane) => ({ ...lane, table: lane.Queue ? waits : attempts, bars: [] }));
  for (const table of [waits, attempts]) {
    table.Lane.forEach((lane, i) => lanes[lane].bars.push(i));
    table.start = table.At.map((at) => axis.position(at));
    table.end = table.At.map((at, i) => axis.position(at + table.Elapsed[i]));
  }
  const queued = lanes.filter((lane) => lane.Queue).length;
  const queueSize = Math.min(1, Math.max(2, (lanes.length - queued) / 6) / queued);
  const groups = [];
  let rows = 0;
  lanes.forEach((lane, i) => {
    if (!i || lane.Queue !== lanes[i - 1].Queue || lane.Host !== lanes[i - 1].Host) {
      groups.push({ name: lane.Queue ? "Slurm queue" : texts[lane.Host] || "unknown", top: rows });
    }
    lane.bars.sort((a, b) => lane.table.At[a] - lane.table.At[b]);
    lane.top = rows;
    lane.size = lane.Queue ? queueSize : 1;
    groups.at(-1).bottom = rows += lane.size;
  });
  return { lanes, groups, rows };
}

class Timeline {
  // The view starts at the position left and the row top, and is magnified by zoom.
  left = 0;
  top = 0;
  zoom = 1;
  hovered = null;
  // crosses holds the marks of the failures in view.
  crosses = [];

  constructor(canvas) {
    Object.assign(this, arrange(), { canvas, painter: new Painter(canvas) });
    this.height = Math.min(TALLEST, this.rows * ROW.widest);
    canvas.style.height = `${RULER + this.height + 2}px`;
    new ResizeObserver(() => {
      if (canvas.width !== Math.round(canvas.clientWidth * devicePixelRatio)) this.draw();
    }).observe(canvas);
  }

  get gutter() { return this.canvas.clientWidth < 600 ? 84 : 136; }

  // measure sets the scales. Thin lanes grow with the zoom until they can be read.
  measure() {
    const fit = this.height / this.rows;
    this.x0 = this.gutter;
    this.width = Math.max(1, this.canvas.clientWidth - this.x0 - 12);
    this.row = clamp(fit * this.zoom, fit, Math.max(fit, ROW.readable));
  }

  x(position) { return this.x0 + (position - this.left) * this.zoom * this.width; }
  y(row) { return RULER + (row - this.top) * this.row; }
  positionAt(x) { return this.left + (x - this.x0) / this.zoom / this.width; }
  rowAt(y) { return this.top + (y - RULER) / this.row; }

  pan(dx, dy) {
    this.left = clamp(this.left + dx / this.zoom / this.width, 0, 1 - 1 / this.zoom);
    this.top = clamp(this.top + dy / this.row, 0, this.rows - this.height / this.row);
    this.hover(null);
    this.redraw();
  }

  // magnify keeps the point x, y where it is.
  magnify(factor, x = this.x0 + this.width / 2, y = RULER + this.height / 2) {
    const position = this.positionAt(x), row = this.rowAt(y);
    this.zoom = clamp(this.zoom * factor, 1, Math.max(axis.busy / 200, this.rows));
    this.measure();
    this.pan(this.x(position) - x, this.y(row) - y);
  }

  // reveal zooms to an attempt.
  reveal(attempt) {
    const start = attempts.start[attempt], end = attempts.end[attempt];
    this.magnify(0.4 / Math.max(end - start, 1e-6) / this.zoom);
    this.pan(
      this.x((start + end) / 2) - this.x0 - this.width / 2,
      this.y(this.lanes[attempts.Lane[attempt]].top) - RULER - this.height / 2,
    );
    this.hovered = { table: attempts, bar: attempt };
  }

  // barAt finds the bar nearest to a point, as one may be thinner than a pixel.
  // A failure's cross covers other bars, so it wins.
  barAt(x, y) {
    let cross, least = CROSS_REACH;
    for (const mark of x < this.x0 - CROSS_REACH ? [] : this.crosses) {
      const away = Math.hypot(mark.x - x, mark.y - y);
      if (away <= least) [cross, least] = [mark, away];
    }
    if (cross) return { table: attempts, bar: cross.bar };
    const row = this.rowAt(y), position = this.positionAt(x);
    const lane = this.lanes[bisect(this.lanes.length, (i) => this.lanes[i].top + this.lanes[i].size > row)];
    if (!lane || x < this.x0 || y < RULER) return null;
    const { table, bars } = lane;
    const next = bisect(bars.length, (i) => table.start[bars[i]] > position);
    const distance = (bar) => Math.max(this.x(table.start[bar]) - x, x - this.x(table.end[bar]));
    const [bar] = bars.slice(Math.max(0, next - 1), next + 1).sort((a, b) => distance(a) - distance(b));
    return distance(bar) <= 4 ? { table, bar } : null;
  }

  hover(event) {
    const found = event && this.barAt(event.offsetX, event.offsetY);
    if (found?.bar !== this.hovered?.bar || found?.table !== this.hovered?.table) this.redraw();
    this.hovered = found;
    if (found) showTip(event, found.table === waits ? waitTip(found.bar) : attemptTip(found.bar));
    else hideTip();
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
    });
  }

  draw() {
    const { painter, canvas } = this;
    this.measure();
    painter.reset(canvas.clientWidth, RULER + this.height);
    const lanes = this.lanes.filter((lane) => this.y(lane.top + lane.size) > RULER && this.y(lane.top) < RULER + this.height);
    const step = timeStep((axis.busy / this.zoom / this.width) * (this.width < 500 ? 56 : 90));
    this.drawRuler(step);
    this.clipped(0, () => this.drawNames(lanes));
    this.clipped(this.x0, () => {
      this.drawBars(lanes);
      this.drawGaps();
      this.drawHovered();
    });
    const [from, to] = [this.left, this.left + 1 / this.zoom].map((position) => clock(axis.time(position), step / 10));
    $("view").textContent = this.zoom > 1 ? `${from} to ${to}` : `${count(attempts.At.length, "attempt")}, by node and slot`;
  }

  clipped(x, draw) {
    const { pen } = this.painter;
    pen.save();
    pen.beginPath();
    pen.rect(x, RULER, this.canvas.clientWidth, this.height);
    pen.clip();
    draw();
    pen.restore();
  }

  drawRuler(step) {
    const { painter } = this, { colours } = painter, right = this.canvas.clientWidth;
    const from = axis.time(this.left), to = axis.time(this.left + 1 / this.zoom);
    painter.fill(colours.well, { x: 0, y: 0, w: right, h: RULER });
    let free = 0;
    for (const piece of axis.pieces.filter((piece) => !piece.idle)) {
      for (let time = Math.ceil(Math.max(from, piece.from) / step) * step; time <= Math.min(to, piece.to); time += step) {
        const x = Math.round(this.x(axis.position(time))), label = clock(time, step);
        const end = x + painter.pen.measureText(label).width + 8;
        painter.fill(colours.line, { x, y: 0, w: 1, h: RULER + this.height });
        if (x < free || end > right) continue;
        painter.write(colours.soft, label, { x: x + 5, y: 0, w: 200, h: RULER });
        free = end;
      }
    }
  }

  drawNames(lanes) {
    const { painter } = this, { colours } = painter;
    const slots = this.row >= 12 && this.x0 > 100;
    let free = 0;
    for (const group of this.groups) {
      const top = Math.max(RULER, this.y(group.top)), bottom = this.y(group.bottom);
      if (bottom <= RULER || top < free || top > RULER + this.height - 12) continue;
      const h = clamp(bottom - top, 14, Math.max(this.row, 20));
      if (top > RULER) painter.fill(colours.line, { x: 0, y: Math.round(top), w: this.canvas.clientWidth, h: 1 });
      painter.write(colours.ink, group.name, { x: this.x0 > 100 ? 16 : 8, y: top, w: this.x0 - (slots ? 46 : 14), h });
      free = top + 14;
    }
    for (const lane of slots ? lanes.filter((lane) => !lane.Queue) : []) {
      painter.write(colours.soft, String(lane.Slot), { x: this.x0 - 26, y: this.y(lane.top), w: 26, h: this.row });
    }
    const shown = this.height / this.row / this.rows;
    if (shown < 0.999) {
      const y = RULER + (this.top / this.rows) * this.height;
      painter.fill(colours.idle, { x: 2, y, w: 3, h: Math.max(8, shown * this.height) });
    }
  }

  // box is a bar's place, cut to the canvas and never too small to see.
  box(table, bar) {
    const lane = this.lanes[table.Lane[bar]], h = lane.size * this.row;
    const apart = h >= 14 ? 3 : h >= 5 ? 1 : 0;
    const x = Math.round(Math.max(this.x0 - 20, this.x(table.start[bar])));
    const w = Math.round(Math.min(this.x0 + this.width + 20, this.x(table.end[bar]))) - x;
    const y = Math.round(this.y(lane.top)) + Math.ceil(apart / 2);
    const bottom = Math.round(this.y(lane.top + lane.size)) - Math.floor(apart / 2);
    return { x, y, w: w > 5 && h >= 3 ? w - 1 : Math.max(w, table.Elapsed[bar] ? 1 : 3), h: Math.max(1, bottom - y) };
  }

  drawBars(lanes) {
    const right = this.positionAt(this.x0 + this.width + 12);
    const notable = [];
    const painted = []; // by row of pixels: in a large run, most bars fall on others
    for (const { table, bars } of lanes) {
      for (let i = bisect(bars.length, (k) => table.end[bars[k]] >= this.left); table.start[bars[i]] <= right; i++) {
        const bar = bars[i];
        if (table === attempts && (stateOf(bar) !== "succeeded" || isRetry(bar))) {
          notable.push(bar);
          continue;
        }
        const box = this.box(table, bar), pixels = (painted[box.y] ??= new Uint8Array(this.x0 + this.width + 24));
        const bare = pixels.indexOf(0, box.x);
        if (bare >= box.x + box.w) continue;
        pixels.fill(1, bare, box.x + box.w);
        if (table === waits) this.painter.bar("queued", this.painter.stage(waits.Stage[bar]), box);
        else this.drawAttempt(bar, box);
      }
    }
    // These come last, so that a crowd of successes cannot hide them.
    notable.sort((a, b) => (stateOf(a) === "failed") - (stateOf(b) === "failed"));
    this.crosses = [];
    for (const bar of notable) {
      const box = this.box(attempts, bar);
      this.drawAttempt(bar, box);
      if (stateOf(bar) === "failed") this.crosses.push({ bar, ...crossPlace(box) });
    }
  }

  drawAttempt(attempt, box) {
    const { painter } = this, state = stateOf(attempt);
    const ink = painter.bar(state, painter.stage(stageOf(attempt)), box);
    if (isRetry(attempt)) painter.retry(box);
    if (box.w < 24 || box.h < 10) return;
    const timers = spansOf(attempt), task = attempts.Task[attempt];
    const h = timers.length ? (box.h >= 24 ? box.h / 2 : 0) : box.h;
    if (timers.length) this.drawTimers(timers, { ...box, y: box.y + (h || 3), h: box.h - (h || 3) - 1 });
    const x = Math.max(box.x + (state === "succeeded" ? 7 : 16), this.x0 + 4);
    if (box.w > 44) painter.write(ink, taskName(task), { x, y: box.y, w: box.x + box.w - x - 3, h });
  }

  // drawTimers lays a nested timer over the one around it, where it shows darker.
  drawTimers(timers, within) {
    const boxes = timers.map((span) => {
      const [from, to] = [spans.At[span], spans.At[span] + spans.Elapsed[span]]
        .map((time) => clamp(this.x(axis.position(time)), Math.max(within.x, this.x0), within.x + within.w));
      return { ...within, x: from, w: to - from - (to - from > 3 ? 1 : 0), name: texts[spans.Name[span]] };
    }).filter((box) => box.w > 0).sort((a, b) => a.x - b.x || b.w - a.w);
    for (const box of boxes) this.painter.timer(box);
    boxes.forEach((box, i) => {
      const end = Math.min(box.x + box.w, boxes[i + 1]?.x ?? Infinity);
      this.painter.write("#fff", box.name, { ...box, x: box.x + 4, w: end - box.x - 6 });
    });
  }

  drawGaps() {
    const { painter } = this, { colours, pen } = painter;
    for (const gap of axis.pieces.filter((piece) => piece.idle)) {
      const x = Math.max(this.x0, this.x(gap.start) + 3), w = Math.min(this.x0 + this.width, this.x(gap.end)) - x - 1;
      if (w <= 0) continue;
      painter.fill(colours.well, { x, y: RULER, w, h: this.height });
      painter.outline(colours.line, { x, y: RULER - 1, w, h: this.height + 2 });
      pen.save();
      pen.translate(x + w / 2, RULER + 6);
      pen.rotate(Math.PI / 2);
      painter.write(colours.soft, `${duration(gap.to - gap.from)} idle`, { x: 0, y: -w / 2, w: this.height - 6, h: w });
      pen.restore();
    }
  }

  // drawHovered outlines a bar, and joins an attempt to the others at its task.
  drawHovered() {
    if (!this.hovered) return;
    const { table, bar } = this.hovered, { pen, colours } = this.painter;
    const boxes = (table === attempts ? attemptsOf(attempts.Task[bar]) : [bar]).map((i) => this.box(table, i));
    pen.lineWidth = 1.5;
    for (const { x, y, w, h } of boxes) this.painter.outline(colours.ink, { x: x - 1, y: y - 1, w: w + 2, h: h + 2 });
    pen.setLineDash([3, 3]);
    pen.beginPath();
    boxes.slice(1).forEach((to, i) => {
      pen.moveTo(boxes[i].x + boxes[i].w, boxes[i].y + boxes[i].h / 2);
      pen.lineTo(to.x, to.y + to.h / 2);
    });
    pen.stroke();
  }
}
