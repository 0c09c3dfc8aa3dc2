// Where the time went: histograms, the slowest tasks, and timers.

function showHistograms() {
  const filter = $("filter");
  choices(filter, ["All stages", ...stages.map((_, i) => stageName(i))]);
  filter.hidden = stages.length < 2;
  filter.onchange = () => $("histograms").replaceChildren(
    histogram("Time per task", tasks.Busy, duration, filter.value - 1),
    histogram("Peak memory per task", tasks.Memory, bytes, filter.value - 1));
  filter.onchange();
}

// showSlowest lists the slowest few of each stage. A task's time is that of all its attempts.
function showSlowest() {
  const each = Math.max(3, Math.floor(10 / stages.length));
  const rows = stages.flatMap((stage) => stage.Slowest.slice(0, each)).sort((a, b) => tasks.Busy[b] - tasks.Busy[a]);
  const note = (task) => attemptsOf(task).length > 1 && el("small", count(attemptsOf(task).length, "attempt"));
  $("slowest").append(!rows.length ? empty("No task has finished.") : table(
    ["Task", "State", "Took", "CPU time", "Memory", "Node"],
    rows.map((task) => [
      taskTitle(task),
      taskBadge(task),
      [el("div.row", duration(tasks.Busy[task]), note(task)), meter(tasks.Busy[task] / tasks.Busy[rows[0]], stageColour(tasks.Stage[task]))],
      duration(tasks.CPU[task]),
      bytes(tasks.Memory[task]),
      brief(nodeOf(task), 24) || UNKNOWN,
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
