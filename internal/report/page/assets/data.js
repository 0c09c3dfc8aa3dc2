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
const isLast = (attempt) => attempts.Task[attempt + 1] !== attempts.Task[attempt];
const stageName = (stage) => stages[stage].Name || "tasks";

const STAGE_COLOURS = 8;
const stageColour = (stage) => `var(--stage${stage % STAGE_COLOURS})`;

const CAUSES = {
  signal: "Ended by a signal",
  "not-started": "Could not start",
  timeout: "Timed out",
  "out-of-memory": "Out of memory",
  "time-limit": "Slurm time limit",
  preempted: "Preempted",
  "node-failure": "Node failure",
  lost: "Lost with its Slurm job",
};

function causeOf(attempt) {
  const cause = texts[attempts.Cause[attempt]];
  return cause === "exit" ? `Exit status ${attempts.ExitCode[attempt]}` : CAUSES[cause] ?? cause;
}

const stageLabel = (stage) =>
  el("span.row", styled(el("i.swatch"), { background: stageColour(stage) }), cut("span.name", stageName(stage)));

function stateBadge(state) {
  const [kind, sign] = { succeeded: [".good", "✓ "], failed: [".bad", "✕ "] }[state] ?? ["", ""];
  return state && el(`span.badge${kind}`, sign + state);
}
