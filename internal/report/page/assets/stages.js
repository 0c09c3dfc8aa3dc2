// The table of stages.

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
  if (stages.some((stage) => stage.Needs.length)) showGraph();
  const heads = ["Stage", "Tasks", "Wall time", "Queue wait", "CPU efficiency", "Peak memory", "Ask for next time"];
  $("stages").append(stages.length ? table(heads, stages.map(stageRow)) : empty("This run has no stages."));
}
