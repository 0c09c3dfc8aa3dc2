// What floats beside the pointer.

// showTip floats content beside the pointer, inside the window.
function showTip(event, content) {
  const tip = $("tip");
  tip.replaceChildren(el("div", content));
  tip.hidden = false;
  styled(tip, { left: 0, top: 0 });
  const { clientX: x, clientY: y } = event, { offsetWidth: width, offsetHeight: height } = tip;
  styled(tip, {
    left: `${clamp(x + 14, 8, document.documentElement.clientWidth - width - 8)}px`,
    top: `${Math.max(8, y + height + 24 < innerHeight ? y + 16 : y - height - 12)}px`,
  });
}

const hideTip = () => { $("tip").hidden = true; };

function waitTip(wait) {
  return [
    el("div.row", stageLabel(waits.Stage[wait]), el("span.badge", "in the queue")),
    facts([
      ["Slurm job", texts[waits.Job[wait]]],
      ["Queued at", clock(waits.At[wait], 1000)],
      [waits.Open[wait] ? "Waiting for" : "Waited", duration(waits.Elapsed[wait])],
      ["Reason", waits.Open[wait] && stages[waits.Stage[wait]].WhyPending],
      ["Node", texts[waits.Host[wait]]],
    ]),
  ];
}

function attemptTip(attempt) {
  const task = attempts.Task[attempt], tries = attemptsOf(task);
  const detail = stateOf(attempt) === "failed" && stderrOf(attempt)?.trimEnd();
  const timers = new Map();
  for (const span of spansOf(attempt)) {
    const { runs, total } = timers.get(spans.Name[span]) ?? { runs: 0, total: 0 };
    timers.set(spans.Name[span], { runs: runs + 1, total: total + spans.Elapsed[span] });
  }
  return [
    el("div.row", stageLabel(stageOf(attempt)), `task ${tasks.Number[task]}`, stateBadge(stateOf(attempt))),
    el("code", brief(taskName(task), 300)),
    facts([
      ["Inputs", brief(tasks.Inputs[task], 160)],
      ["Attempt", tries.length > 1 && `${attempts.Number[attempt]} of ${attempts.Number[tries.at(-1)]}`],
      ["Cause", causeOf(attempt)],
      ["Started at", clock(attempts.At[attempt], 1000)],
      ["Took", duration(attempts.Elapsed[attempt])],
      ["CPU time", duration(attempts.CPU[attempt])],
      ["Peak memory", bytes(attempts.Memory[attempt])],
      ["Node", placeOf(attempt)],
      ["Slurm job", texts[attempts.Job[attempt]]],
      ...[...timers].sort(([, a], [, b]) => b.total - a.total).slice(0, 8).map(([name, { runs, total }]) =>
        [`Timer ${brief(texts[name], 28)}`, duration(total) + (runs > 1 ? ` in ${runs} runs` : "")]),
    ]),
    detail && el("pre", detail.split("\n").slice(-4).join("\n").slice(-240)),
  ];
}
