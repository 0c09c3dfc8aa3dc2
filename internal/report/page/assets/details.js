// The sheet that tells all about one task.

function stderrBox(attempt) {
  const text = stderrOf(attempt);
  if (text === undefined) return el("small", "It is not in this page: jobfan logs prints it.");
  return text.trim() ? outputBox(text) : el("small", "Nothing on stderr.");
}

// taskSteps returns the commands for a task, and for the attempt that is shown.
function taskSteps(task, attempt) {
  const command = (verb, ...flags) =>
    ["jobfan", verb, stages[tasks.Stage[task]].Flag, "--task", tasks.Number[task], ...flags, report.Ref].filter(Boolean).join(" ");
  const state = taskState(task), earlier = attempt >= 0 && (attempt !== lastAttempts[task] || state === "pending");
  return [
    attempt >= 0 && { Text: "See the output", Command: earlier ? command("logs", "--attempt", attempts.Number[attempt]) : command("logs") },
    report.State === "running" && ["running", "pending"].includes(state) && { Text: "Follow the output", Command: command("logs", "--follow") },
    report.Retries && ["failed", "cancelled", "dropped"].includes(state) && { Text: "Run it again", Command: command("retry") },
  ].filter(Boolean);
}

function whyOf(attempt) {
  const why = texts[attempts.Why[attempt]];
  if (!isRetry(attempt)) return why || "it is on the run's list, and had not succeeded before";
  const before = attempt - 1, ending = causeOf(before) ? `failed (${causeOf(before)})` : "was cut off";
  return [`attempt ${attempts.Number[before]} ${ending}`, why].filter(Boolean).join("; ");
}

function attemptTable(task, shown) {
  const heads = ["Attempt", "Outcome", "Took", "CPU time", "Memory", "Where"];
  return el("div.scroll", table(heads, attemptsOf(task).map((attempt) => [
    Object.assign(button(String(attempts.Number[attempt]), () => openTask(task, attempt)), { ariaPressed: attempt === shown }),
    el("div.row", stateBadge(stateOf(attempt)), causeOf(attempt)),
    duration(attempts.Elapsed[attempt]),
    duration(attempts.CPU[attempt]),
    bytes(attempts.Memory[attempt]),
    [placeOf(attempt), texts[attempts.Job[attempt]] && el("small", `job ${texts[attempts.Job[attempt]]}`)],
  ])));
}

function revealAttempt(attempt) {
  $("task").close();
  timeline.reveal(attempt);
  $("timeline").focus({ preventScroll: true });
  $("timeline").scrollIntoView({ block: "center" });
}

// openTask shows one of the task's attempts in full: by default the last that failed, or else the last.
function openTask(task, attempt = lastFailures[task] >= 0 && taskState(task) !== "running" ? lastFailures[task] : lastAttempts[task]) {
  const sheet = $("task"), stage = tasks.Stage[task], ran = attempt >= 0, steps = stepList(taskSteps(task, attempt));
  const name = Object.assign(el("h2", brief(taskName(task), 200)), { id: "task-name" });
  sheet.replaceChildren(el("div.sheet",
    el("div.row", stageLabel(stage), el("span.soft", `task ${tasks.Number[task]}`), taskBadge(task), button("Close", () => sheet.close(), ".controls")),
    name,
    facts([
      ["Input", tasks.Inputs[task] && el("code", tasks.Inputs[task])],
      ["Command", el("code", tasks.Command[task])],
      ["Why it ran", ran && sentence(whyOf(attempt))],
      ["Why it waits", taskState(task) === "pending" && sentence(stages[stage].WhyPending)],
    ]),
    ran ? [el("h3", "Attempts"), attemptTable(task, attempt)] : el("p.soft", "It has not started."),
    ran && [el("h3", `The end of stderr of attempt ${attempts.Number[attempt]}`), stderrBox(attempt)],
    steps && [el("h3", "Commands"), steps],
    ran && el("p", button("Show on the timeline", () => revealAttempt(attempt)))));
  hideTip();
  sheet.onclick = (event) => event.target === sheet && sheet.close(); // beside the sheet
  if (sheet.open) sheet.querySelector("[aria-pressed=true]").focus();
  else sheet.showModal();
}
