// The header, the tables and the failures.

const empty = (text) => el("p.empty", text);
const button = (label, onclick) => Object.assign(el("button", label), { type: "button", onclick });

function table(heads, rows) {
  const cell = (content, i) => {
    const td = el("td", content);
    td.dataset.label = heads[i];
    return td;
  };
  return el("table",
    el("thead", el("tr", heads.map((head) => el("th", head)))),
    el("tbody", rows.map((row) => el("tr", row.map(cell)))));
}

function meter(share, colour, offset = 0) {
  const style = { width: `${100 * clamp(share, 0, 1)}%`, marginLeft: `${100 * offset}%`, background: colour };
  return share > 0 && el("div.meter", styled(el("i"), style));
}

// paged shows a long list a few items at a time.
function paged(parent, items, size, show) {
  let shown = 0;
  const more = button("", () => {
    more.before(...items.slice(shown, (shown += size)).map(show));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  });
  parent.append(more);
  more.click();
  return parent;
}

function outcomes(counts) {
  const states = ["failed", "cancelled", "running", "pending"].filter((state) => counts(state));
  return states.map((state) => `${number(counts(state))} ${state}`).join(", ") || (counts("succeeded") ? "all succeeded" : "");
}

const taskCount = (stage) => sum(Object.values(stage.Counts), Number);

function showHeader() {
  const state = ["running", "failed", "cancelled", "pending", "succeeded"].find((s) => stages.some((stage) => stage.State === s));
  const began = report.Began && new Date(report.Began).toLocaleString("en-GB", {
    day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
  });
  $("name").append(cut("span", report.Name || report.Run || "Run"), stateBadge(state) ?? "");
  const about = [report.Title && el("code", brief(report.Title, 240)), report.Name && report.Run && `run ${report.Run}`, began];
  $("about").append(el("span", about.filter(Boolean).flatMap((part, i) => [i && " · ", part])));

  const largest = (key) => stages.reduce((best, stage) => (stage[key] > (best?.[key] ?? 0) ? stage : best), null);
  const where = (stage) => stage && stages.length > 1 && `in ${stage.Name}`;
  const busy = sum(stages, (stage) => stage.Busy), cpu = sum(stages, (stage) => stage.CPU);
  const retries = sum([...attempts.Task.keys()], isRetry);
  const waited = largest("MaxQueueWait"), hungry = largest("PeakMemory");
  $("figures").append(...[
    ["Wall time", duration(report.Wall), count(stages.length, "stage")],
    ["Tasks", number(sum(stages, taskCount)), outcomes((s) => sum(stages, (stage) => stage.Counts[s]))],
    ["Time in tasks", duration(busy), cpu && `${duration(cpu)} of CPU`],
    ["Longest queue wait", duration(waited?.MaxQueueWait), where(waited)],
    ["Peak memory", bytes(hungry?.PeakMemory), where(hungry)],
    ["Retries", number(retries), `of ${count(attempts.Task.length, "attempt")}`],
  ].map(([name, value, note]) => el("div", el("dt", name), el("dd", value, note && cut("small", note)))));
}

function pasteLine(line) {
  const code = el("code.paste", line);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code); // for Ctrl-C, where a viewer withholds the clipboard
    try {
      await navigator.clipboard.writeText(line);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
    setTimeout(() => { copy.textContent = "Copy"; }, 1500);
  });
  return el("div.row", code, copy);
}

function stageRow(stage, i) {
  const colour = stageColour(i), start = axis.position(stage.At), memory = stage.PeakMemory / stage.AskedMemory;
  const critical = stages.length > 1 && report.CriticalPath.includes(i);
  return [
    [
      el("div.row", stageLabel(i), critical && el("span.badge", "critical"), stage.State !== "succeeded" && stateBadge(stage.State)),
      cut("small", (stage.Slurm ? "Slurm" : "local") + (stage.Needs.length ? ` · after ${stage.Needs.join(", ")}` : "")),
    ],
    [number(taskCount(stage)), cut(stage.Counts.failed ? "small.bad" : "small", outcomes((state) => stage.Counts[state]))],
    [duration(stage.Wall), meter(axis.position(stage.At + stage.Wall) - start, colour, start)],
    [duration(stage.QueueWait), stage.MaxQueueWait && el("small", `max ${duration(stage.MaxQueueWait)}`)],
    [percent(stage.Efficiency), meter(stage.Efficiency, colour)],
    stage.PeakMemory && stage.AskedMemory
      ? [`${bytes(stage.PeakMemory)} of ${bytes(stage.AskedMemory)}`, meter(memory, memory > 0.95 ? "var(--bad)" : colour)]
      : [bytes(stage.PeakMemory), stage.AskedMemory && el("small", `${bytes(stage.AskedMemory)} asked`)],
    stage.Paste ? pasteLine(stage.Paste) : UNKNOWN,
  ];
}

function showStages() {
  if (stages.length > 1 && report.CriticalPath.length) {
    $("path").append(el("span", `Critical path: ${report.CriticalPath.map((i) => brief(stageName(i), 40)).join(" → ")}`));
  }
  const heads = ["Stage", "Tasks", "Wall time", "Queue wait", "CPU efficiency", "Peak memory", "Ask for next time"];
  $("stages").append(stages.length ? table(heads, stages.map(stageRow)) : empty("This run has no stages."));
}

function showHistograms() {
  const filter = $("filter");
  filter.append(el("option", "All stages"), ...stages.map((_, i) => el("option", brief(stageName(i), 40))));
  filter.hidden = stages.length < 2;
  filter.onchange = () => $("histograms").replaceChildren(
    histogram("Time per task", attempts.Elapsed, duration, filter.selectedIndex - 1),
    histogram("Peak memory per task", attempts.MaxRSS, bytes, filter.selectedIndex - 1));
  filter.onchange();
}

// showSlowest lists the slowest few of each stage; reveal shows an attempt on the timeline.
function showSlowest(reveal) {
  const each = Math.max(3, Math.floor(10 / stages.length));
  const rows = stages.flatMap((stage) => stage.Slowest.slice(0, each))
    .map((task) => attemptsOf(task).at(-1))
    .filter((attempt) => attempt !== undefined)
    .sort((a, b) => attempts.Elapsed[b] - attempts.Elapsed[a]);
  $("slowest").append(!rows.length ? empty("No task has finished.") : table(
    ["Stage", "Task", "Command", "Took", "CPU time", "Memory", "Node", ""],
    rows.map((i) => [
      stageLabel(stageOf(i)),
      el("div.row", String(tasks.Number[attempts.Task[i]]), stateOf(i) !== "succeeded" && stateBadge(stateOf(i))),
      cut("code", tasks.Command[attempts.Task[i]]),
      [duration(attempts.Elapsed[i]), meter(attempts.Elapsed[i] / attempts.Elapsed[rows[0]], stageColour(stageOf(i)))],
      duration(attempts.CPU[i]),
      bytes(attempts.MaxRSS[i]),
      brief(texts[attempts.Host[i]], 24) || UNKNOWN,
      button("Show", () => reveal(i)),
    ])));
}

function showTimers() {
  const longest = report.Timers.reduce((most, timer) => Math.max(most, timer.Total), 0);
  $("timers").append(!report.Timers.length ? empty("No timers. Tasks can time their steps with “jobfan time”.") : table(
    ["Name", "Total", "Count", "Min", "Median", "p95", "Max"],
    report.Timers.map((timer) => [
      cut("span", timer.Name),
      [duration(timer.Total), meter(timer.Total / longest, "var(--idle)")],
      number(timer.Count),
      ...[timer.Min, timer.Median, timer.P95, timer.Max].map(duration),
    ])));
}

// grouped returns the groups of rows that share a key, the largest first.
function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

function showFailures(reveal) {
  const recovered = (i) => texts[tasks.State[attempts.Task[i]]] === "succeeded";
  const tasksOf = (rows) => [...new Set(rows.map((i) => attempts.Task[i]))];
  const message = (rows) => {
    const [first] = rows, [task, ...others] = tasksOf(rows), detail = texts[attempts.Detail[first]].trimEnd();
    const numbers = others.slice(0, 12).map((other) => tasks.Number[other]).join(", ");
    return el("article",
      el("div.row", stageLabel(stageOf(first)), `task ${tasks.Number[task]}`, cut("code", tasks.Command[task]), button("Show", () => reveal(first))),
      others.length && el("small", `The same in ${count(others.length, "other task")}: ${numbers}${others.length > 12 ? " …" : ""}`),
      detail ? el("pre", detail) : el("small", "Nothing on stderr."));
  };
  const causes = grouped([...attempts.Task.keys()].filter((i) => stateOf(i) === "failed"), causeOf);
  if (!causes.length) $("failures").append(empty("No attempt failed."));
  causes.forEach((rows, rank) => {
    const saved = tasksOf(rows.filter(recovered)).length;
    const summary = el("summary",
      el("b.bad", causeOf(rows[0]) || "Unknown cause"),
      el("span", `${count(rows.length, "attempt")} of ${count(tasksOf(rows).length, "task")}`, saved && ` · ${number(saved)} succeeded later`));
    const messages = grouped(rows, (i) => `${stageOf(i)} ${attempts.Detail[i]}`);
    $("failures").append(paged(Object.assign(el("details", summary), { open: rank < 3 }), messages, 5, message));
  });
}
