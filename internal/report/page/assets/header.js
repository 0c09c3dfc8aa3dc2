// The run's name, state and main figures.

function showHeader() {
  $("name").append(cut("span", report.Name || report.Run || "Run"), stateBadge(report.State) || "");
  const about = [
    report.Title && el("code", brief(report.Title, 240)),
    report.Name && report.Run && `run ${report.Run}`,
    report.Began && `started ${dateTime(report.Began)}`,
    report.Written && `page written ${dateTime(report.Written)}`,
  ];
  $("about").append(el("span", about.filter(Boolean).flatMap((part, i) => [i && " · ", part])));

  const largest = (key) => stages.reduce((best, stage) => (stage[key] > (best?.[key] ?? 0) ? stage : best), null);
  const where = (stage) => stage && stages.length > 1 && `in ${stage.Name}`;
  const busy = sum(stages, (stage) => stage.Busy), cpu = sum(stages, (stage) => stage.CPU);
  const retries = sum([...attempts.Task.keys()], isRetry);
  const waited = largest("MaxQueueWait"), hungry = largest("PeakMemory");
  const waiting = waits.Elapsed.reduce((most, time, i) => (waits.Open[i] ? Math.max(most, time) : most), 0);
  $("figures").append(...[
    ["Wall time", duration(report.Wall), count(stages.length, "stage")],
    ["Tasks", number(sum(stages, taskCount)), outcomes((s) => sum(stages, (stage) => stage.Counts[s]))],
    ["Time in tasks", duration(busy), cpu && `${duration(cpu)} of CPU`],
    ["Longest queue wait", duration(waited?.MaxQueueWait), waiting ? `${duration(waiting)} and still waiting` : where(waited)],
    ["Peak memory", bytes(hungry?.PeakMemory), where(hungry)],
    ["Retries", number(retries), `of ${count(attempts.Task.length, "attempt")}`],
  ].map(([name, value, note]) => el("div", el("dt", name), el("dd", value, note && cut("small", note)))));
}
