// The table of all tasks, with its search and its filters.

// STATES is in the order of the reader's concern.
const STATES = ["failed", "running", "pending", "cancelled", "blocked", "dropped", "recovered", "succeeded"];
const lastCause = (task) => causeOf(lastFailures[task]) ?? "";

function taskColumns() {
  const figure = (head, column, format) => ({ head, cell: (task) => format(column[task]), key: (task) => column[task] || undefined, direction: -1 });
  const tries = (task) => attemptsOf(task).length;
  return [
    { head: "#", cell: (task) => el("span.number", String(tasks.Number[task])), key: (task) => tasks.Number[task] },
    { head: "Task", cell: (task) => el("div.row", stages.length > 1 && stageSwatch(tasks.Stage[task]), taskLink(task)), key: taskName },
    stages.length > 1 && { head: "Stage", cell: (task) => cut("span", stageName(tasks.Stage[task])), key: (task) => tasks.Stage[task] },
    { head: "State", cell: taskBadge, key: (task) => STATES.indexOf(shownState(task)) },
    report.Failures.length && { head: "Cause", cell: lastCause, key: (task) => lastCause(task) || undefined },
    figure("Took", tasks.Busy, duration),
    figure("Memory", tasks.Memory, bytes),
    { head: "Attempts", cell: (task) => String(tries(task)), key: tries, direction: -1 },
    { head: "Node", cell: (task) => brief(nodeOf(task), 24) || UNKNOWN, key: (task) => nodeOf(task) || undefined },
  ].filter(Boolean);
}

let searchable; // made at the first search

// matcher returns a test for the tasks that hold every word of a query. "#7" is task 7.
function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => (/^#\d+$/.test(word) ? `${word}\n` : word));
  if (!words.length) return () => true;
  searchable ??= tasks.Number.map((n, task) => [
    `#${n}`, tasks.Label[task], tasks.Inputs[task], tasks.Command[task], lastCause(task), nodeOf(task), texts[attempts.Job[lastAttempts[task]]],
  ].join("\n").toLowerCase());
  return (task) => words.every((word) => searchable[task].includes(word));
}

function showTasks() {
  const byState = new Map(STATES.map((state) => [state, []]));
  for (const task of tasks.Number.keys()) (byState.get(shownState(task)) ?? byState.get("pending")).push(task);
  const present = [["All states", [...byState.values()].flat()], ...[...byState].filter(([, rows]) => rows.length)];
  const grid = new Grid($("tasks"), taskColumns(), openTask);
  const search = $("search"), state = $("state-filter"), stage = $("stage-filter");
  choices(state, present.map(([name, rows]) => `${sentence(name)} (${number(rows.length)})`));
  choices(stage, ["All stages", ...stages.map((_, i) => stageName(i))]);
  stage.hidden = stages.length < 2;
  search.oninput = state.onchange = stage.onchange = () => {
    const matches = matcher(search.value), only = stage.value - 1;
    grid.show(present[state.value][1].filter((task) => (only < 0 || tasks.Stage[task] === only) && matches(task)));
  };
  search.oninput();
  $("all").hidden = !tasks.Number.length;
}

function listStage(stage) {
  Object.assign($("stage-filter"), { value: stage + 1 }).onchange();
  $("stage-filter").focus({ preventScroll: true });
  $("all").scrollIntoView();
}
