// How keys, the wheel and the pointer work the timeline. The plain wheel and an
// upright swipe are left alone, so that the page always scrolls.

const CLICK_SLACK = 4; // pixels that a click may move

function listenTo(timeline) {
  listenToKeys(timeline);
  listenToPointer(timeline);
  timeline.canvas.addEventListener("wheel", (event) => {
    const unit = event.deltaMode ? 30 : 1, dx = event.deltaX * unit, dy = event.deltaY * unit;
    if (event.ctrlKey || event.metaKey) timeline.magnify(Math.exp(-dy / 150), event.offsetX, event.offsetY);
    else if (timeline.zoom > 1 && Math.abs(dx) > Math.abs(dy)) timeline.pan(dx, 0);
    else return;
    event.preventDefault();
  }, { passive: false });
}

function openBar(found) {
  if (found?.table === attempts) openTask(attempts.Task[found.bar], found.bar);
}

function listenToKeys(timeline) {
  let order; // the attempts by their starts
  const step = (by) => {
    order ??= [...attempts.At.keys()].sort((a, b) => attempts.At[a] - attempts.At[b]);
    const at = timeline.hovered?.table === attempts ? order.indexOf(timeline.hovered.bar) : -1;
    if (order.length) timeline.reveal(order[clamp(at + by, 0, order.length - 1)]);
  };
  const keys = {
    "+": () => timeline.magnify(2),
    "=": () => timeline.magnify(2),
    "-": () => timeline.magnify(0.5),
    0: () => timeline.magnify(0),
    ArrowLeft: () => timeline.pan(-timeline.width / 8, 0),
    ArrowRight: () => timeline.pan(timeline.width / 8, 0),
    ArrowUp: () => timeline.pan(0, -timeline.height / 8),
    ArrowDown: () => timeline.pan(0, timeline.height / 8),
    n: () => step(1),
    p: () => step(-1),
    Enter: () => openBar(timeline.hovered),
  };
  $("zoom-in").onclick = keys["+"];
  $("zoom-out").onclick = keys["-"];
  $("zoom-fit").onclick = keys[0];
  timeline.canvas.onkeydown = (event) => {
    const action = keys[event.key] ?? keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
}

function listenToPointer(timeline) {
  const { canvas } = timeline;
  let held, moved;
  canvas.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    canvas.setPointerCapture(event.pointerId);
    [held, moved] = [event, 0];
  };
  canvas.onpointermove = (event) => {
    if (!event.isPrimary) return;
    if (!held) return timeline.hover(event);
    const dx = held.clientX - event.clientX, dy = held.clientY - event.clientY;
    timeline.pan(dx, dy);
    [held, moved] = [event, moved + Math.hypot(dx, dy)];
  };
  canvas.onpointerup = canvas.onpointercancel = () => { held = null; };
  canvas.onpointerleave = () => timeline.hover(null);
  canvas.onclick = (event) => moved <= CLICK_SLACK && openBar(timeline.barAt(event.offsetX, event.offsetY));
}
