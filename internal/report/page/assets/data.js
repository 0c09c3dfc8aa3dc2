// The report, as data.go writes it, and the questions that several parts ask of it.

const report = JSON.parse($("data").textContent);
const { Tasks: tasks, Attempts: attempts, Spans: spans, Waits: waits } = report;
for (const table of [report, tasks, attempts, spans, waits, ...(report.Stages ?? [])]) {
  for (const column in table) table[column] ??= []; // Go writes an empty list as null
}
const { Stages: stages, Texts: texts } = report;

// bisect finds the first index below length that passes a test which, once true, stays true.
function bisect(length, test) {
  let low = 0, high = length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// rowsWith lists the rows in which a sorted column has a value.
function rowsWith(column, value) {
  const rows = [];
  for (let i = bisect(column.length, (k) => column[k] >= value); column[i] === value; i++) rows.push(i);
  return rows;
}

const attemptsOf = (task) => rowsWith(attempts.Task, task);
const spansOf = (attempt) => rowsWith(spans.Attempt, attempt);
const stageOf = (attempt) => tasks.Stage[attempts.Task[attempt]];
const stateOf = (attempt) => texts[attempts.State[attempt]];
const isRetry = (attempt) => attempts.Task[attempt - 1] === attempts.Task[attempt];
const stageName = (stage) => stages[stage].Name || "tasks";

const STAGE_COLOURS = 8;
const stageColour = (stage) => `var(--stage${stage % STAGE_COLOURS})`;

const taskState = (task) => texts[tasks.State[task]];
const taskName = (task) => tasks.Label[task] || tasks.Command[task];
const causeOf = (attempt) => texts[attempts.Cause[attempt]];
const placeOf = (attempt) => `${brief(texts[attempts.Host[attempt]], 80) || "unknown"}, slot ${attempts.Slot[attempt]}`;
const taskCount = ({ Counts: c }) => c.pending + c.running + c.succeeded + c.failed + c.cancelled;

// stderrOf is undefined if the page had no room for it.
const stderrOf = (attempt) => texts[attempts.Stderr[attempt]];

// lastAttempts and lastFailures have a row of attempts for each task, or -1.
const lastAttempts = new Int32Array(tasks.Number.length).fill(-1), lastFailures = lastAttempts.slice();
attempts.Task.forEach((task, attempt) => {
  lastAttempts[task] = attempt;
  if (stateOf(attempt) === "failed") lastFailures[task] = attempt;
});
const nodeOf = (task) => texts[attempts.Host[lastAttempts[task]]] ?? "";
const shownState = (task) => (lastFailures[task] >= 0 && taskState(task) === "succeeded" ? "recovered" : taskState(task));

// outcomes says how many tasks are in each state but that of success.
function outcomes(counts) {
  const states = ["failed", "cancelled", "running", "pending"].filter((state) => counts(state));
  return states.map((state) => `${number(counts(state))} ${state}`).join(", ") || (counts("succeeded") ? "all succeeded" : "");
}
