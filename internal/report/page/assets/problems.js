// What has failed, with the cure, and what has not started.

const OPEN_GROUPS = 3;

// lazyDetails fills itself when it is first opened, as a run may have hundreds.
function lazyDetails(summary, open, content) {
  const details = el("details", el("summary", summary));
  const fill = () => details.children.length === 1 && details.append(content());
  details.ontoggle = fill;
  if (open) fill();
  return Object.assign(details, { open });
}

const inStage = (stage) => stages.length > 1 && ` in ${brief(stageName(stage), 40)}`;

// taskLine names a task with its input, and after it the last words of a failure.
function taskLine(task) {
  const words = lastLine(stderrOf(lastFailures[task]) ?? "");
  return [taskTitle(task), tasks.Inputs[task] && cut("code", tasks.Inputs[task]), words && cut("code.soft", words)];
}

function failureGroup({ Stage: stage, Cause: cause, Prospect: prospect, Tasks: rows, Steps: steps }, open) {
  const shown = lastFailures[rows[0]];
  const summary = [
    el(prospect === "failed" ? "b.bad" : "b.warn", cause || "unknown cause"),
    el("span", count(rows.length, "task"), inStage(stage), prospect === "retrying" && ", being tried again"),
  ];
  return lazyDetails(summary, open, () => el("div.failure",
    el("div", expandable(rows, taskLine), stepList(steps)),
    el("div", stderrOf(shown) && el("small", `The end of stderr of task ${tasks.Number[rows[0]]}`), stderrBox(shown))));
}

function showFailures() {
  const groups = (prospect) => report.Failures.filter((f) => f.Prospect === prospect).sort((a, b) => b.Tasks.length - a.Tasks.length);
  const failed = groups("failed"), unsolved = [...failed, ...groups("retrying")], recovered = groups("recovered");
  const stopped = report.Errors.length || report.Steps.length || report.State === "abandoned";
  if (stopped) {
    const errors = report.Errors.map((text) => el("p.error", text));
    $("failures").append(el("div.notice", errors, report.State !== "failed" && el("p", `The run is ${report.StateText}.`), stepList(report.Steps)));
  }
  $("failures").append(...unsolved.map((group, rank) => failureGroup(group, rank < OPEN_GROUPS)));
  $("problems").hidden = !stopped && !unsolved.length;
  if (!unsolved.length && !report.Errors.length) $("problems").querySelector("h2").textContent = "Not finished";
  if (failed.length) $("problems-note").textContent = `${number(sum(failed, (f) => f.Tasks.length))} of ${count(sum(stages, taskCount), "task")}`;

  $("recovered").append(...recovered.map((group) => failureGroup(group, false)));
  $("recovered").hidden = !recovered.length;
}

function showPending() {
  const waiting = [...stages.keys()].filter((i) => stages[i].Counts.pending);
  $("pending").hidden = !waiting.length;
  $("pending").append(...waiting.map((stage, rank) => {
    const summary = [el("b", sentence(stages[stage].WhyPending)), el("span", count(stages[stage].Counts.pending, "task"), inStage(stage))];
    return lazyDetails(summary, rank < OPEN_GROUPS, () => {
      const rows = rowsWith(tasks.Stage, stage).filter((task) => taskState(task) === "pending");
      return rows.length ? expandable(rows, taskLine) : el("small", "They get their numbers when the stage starts.");
    });
  }));
}
