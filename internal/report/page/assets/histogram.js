// Histograms of a column of the tasks, stacked by stage.

const BINS = 28;

// histogram counts the tasks of one stage, or in all if only is -1.
function histogram(title, column, format, only) {
  const rows = [...column.keys()].filter((i) => column[i] > 0 && (only < 0 || tasks.Stage[i] === only));
  if (!rows.length) return el("figure", el("figcaption", title, el("small", "Not measured.")));
  const sorted = Float64Array.from(rows, (i) => column[i]).sort();
  const quantile = (q) => sorted[Math.ceil(q * sorted.length) - 1];

  const low = sorted[0], high = sorted.at(-1), log = high / low > 30;
  const [scale, unscale] = log ? [Math.log, Math.exp] : [Number, Number];
  // Values that are nearly equal should look it, not be spread over the whole width.
  const margin = Math.max(0, high * 0.2 - (high - low)) / 2;
  const from = scale(low - margin), width = (scale(high + margin) - from) / BINS;
  const edge = (bin) => format(unscale(from + bin * width));

  const bins = Array.from({ length: BINS }, () => stages.map(() => 0));
  for (const i of rows) bins[clamp(Math.floor((scale(column[i]) - from) / width), 0, BINS - 1)][tasks.Stage[i]]++;
  const totals = bins.map((bin) => sum(bin, Number)), most = Math.max(...totals);

  const bars = bins.map((bin, b) => {
    const parts = bin.map((n, stage) => n && styled(el("i"), { height: `${(100 * n) / most}%`, background: stageColour(stage) }));
    const bar = el("div", parts, b === totals.indexOf(most) && el("small", number(most)));
    bar.onpointermove = (event) => showTip(event, [
      el("b", `${edge(b)} to ${edge(b + 1)}`),
      facts(bin.map((n, stage) => [brief(stageName(stage), 30), n && count(n, "task")])),
    ]);
    bar.onpointerleave = hideTip;
    return bar;
  });
  const summary = `median ${format(quantile(0.5))} · p95 ${format(quantile(0.95))} · max ${format(high)}`;
  return el("figure",
    el("figcaption", title, el("small", summary, log && " · logarithmic axis")),
    el("div.bins", bars),
    el("div.edges", [0, 1, 2, 3, 4].map((quarter) => el("span", edge((quarter * BINS) / 4)))));
}
