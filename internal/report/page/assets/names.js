// How stages, tasks and states are shown, wherever they are named.

const stageSwatch = (stage) => styled(el("i.swatch"), { background: stageColour(stage) });
const stageLabel = (stage) => el("span.row", stageSwatch(stage), cut("span.name", stageName(stage)));
const taskLink = (task) => button(cut("span", taskName(task) || `task ${tasks.Number[task]}`), () => openTask(task), ".link");
const taskTitle = (task) =>
  el("div.row", stages.length > 1 && stageSwatch(tasks.Stage[task]), el("span.number", String(tasks.Number[task])), taskLink(task));

function stateBadge(state) {
  const [kind, sign] = {
    succeeded: [".good", "✓ "], recovered: [".warn", "↻ "], failed: [".bad", "✕ "], abandoned: [".bad", "! "], running: [".busy", ""],
  }[state] ?? ["", ""];
  return state && el(`span.badge${kind}`, sign + state);
}

const taskBadge = (task) => stateBadge(shownState(task));
