// A sweep's results: a stage's table of inputs and metrics, and its plot.

// valueOf returns a cell as a number if it is one, and undefined if it is empty.
function valueOf(cell, isNumber) {
  if (!isNumber) return cell || undefined;
  return /inf/i.test(cell) ? (cell.startsWith("-") ? -Infinity : Infinity) : Number(cell);
}

function showSweep({ Tasks: rows, Columns: columns, Notes: notes }, plot) {
  $("sweep-note").replaceChildren(el("span", sentence(notes?.join("; ") ?? "")));
  for (const column of columns) {
    column.values ??= column.Cells.map((cell, row) => valueOf(cell, column.Numbers[row] === "1"));
    column.kinds ??= sortedBy([...new Set(column.values)], (value) => value, 1);
  }
  const open = (row) => openTask(rows[row]);
  const columnOf = ({ Name, Cells, values }) => ({ head: Name, cell: (row) => cut("span", Cells[row]), key: (row) => values[row] });
  const inputs = columns.filter((column) => !column.Metric), metrics = columns.filter((column) => column.Metric);
  const numberLink = (row) => button(String(tasks.Number[rows[row]]), () => open(row), ".link");
  new Grid($("results"), [
    { head: "#", cell: numberLink, key: (row) => tasks.Number[rows[row]] },
    ...inputs.map(columnOf),
    ...metrics.map(columnOf),
    { head: "State", cell: (row) => taskBadge(rows[row]), key: (row) => STATES.indexOf(shownState(rows[row])) },
  ], open).show([...rows.keys()]);

  const numbers = rows.map((task) => tasks.Number[task]);
  const ys = metrics.filter((column) => column.values.some(Number.isFinite));
  const xs = [...inputs.filter((column) => column.kinds.length > 1), { Name: "task number", values: numbers, Cells: numbers.map(String) }];
  const hues = [{ Name: "nothing" }, ...inputs.filter((column) => column.kinds.length > 1 && column.kinds.length <= STAGE_COLOURS)];
  const selects = [[$("plot-y"), ys], [$("plot-x"), xs], [$("plot-colour"), hues]];
  const choose = () => {
    const [y, x, hue] = selects.map(([select, among]) => among[select.value]);
    const shown = [...rows.keys()].filter((row) => Number.isFinite(y.values[row]) && x.values[row] !== undefined);
    const tip = (row) => [el("b", brief(taskName(rows[row]), 120)), facts(columns.slice(0, 12).map((c) => [brief(c.Name, 30), brief(c.Cells[row], 60)]))];
    plot.show({ rows: shown, x, y, open, tip, colour: (row) => Math.max(0, hue.kinds?.indexOf(hue.values[row]) ?? 0) });
    $("plot-legend").replaceChildren(...(hue.kinds ?? []).map((kind, i) =>
      el("span.row", stageSwatch(i), cut("span.name", `${hue.Name} = ${hue.Cells[hue.values.indexOf(kind)] || UNKNOWN}`))));
    $("plot-note").textContent = shown.length < rows.length ? `${number(shown.length)} of ${count(rows.length, "task")} have a value to plot` : "";
  };
  for (const [select, among] of selects) {
    choices(select, among.map((column) => column.Name));
    select.onchange = choose;
    select.parentNode.hidden = !ys.length || (among === hues && hues.length < 2);
  }
  $("plot-colour").value = Math.max(0, hues.findIndex((column) => column.kinds && column !== xs[0]));
  $("plot-area").hidden = !ys.length;
  if (ys.length) choose();
}

function showResults(plot) {
  const sweeps = report.Results, select = $("sweep-stage");
  $("sweep").hidden = !sweeps.length;
  select.hidden = stages.length < 2;
  choices(select, sweeps.map((sweep) => stageName(sweep.Stage)));
  select.onchange = () => showSweep(sweeps[select.value], plot);
  if (sweeps.length) select.onchange();
}
