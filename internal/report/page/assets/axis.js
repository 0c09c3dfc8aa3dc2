// The time axis. A position on it runs from 0 to 1, and grows evenly with time
// except in the run's idle gaps, which are folded into narrow strips.

const axis = (() => {
  let first = 0, last = 1000;
  for (const { At, Elapsed } of [attempts, waits]) {
    At.forEach((at, i) => {
      first = Math.min(first, at);
      last = Math.max(last, at + Elapsed[i]);
    });
  }
  for (const stage of stages) last = Math.max(last, stage.At + stage.Wall);
  last += (last - first - sum(report.Gaps, (gap) => gap.To - gap.From)) * 0.005 + 1;

  const edges = [first, ...report.Gaps.flatMap((gap) => [gap.From, gap.To]), last];
  const pieces = edges.slice(1).map((to, i) => ({ from: edges[i], to, idle: i % 2 === 1 }));
  const busy = sum(pieces, (piece) => (piece.idle ? 0 : piece.to - piece.from));
  const fold = Math.min(0.04, 0.25 / report.Gaps.length);
  let position = 0;
  for (const piece of pieces) {
    piece.start = position;
    position += piece.idle ? fold : ((piece.to - piece.from) / busy) * (1 - fold * report.Gaps.length);
    piece.end = position;
  }
  const find = (test) => pieces[bisect(pieces.length - 1, (i) => test(pieces[i]))];

  return {
    pieces,
    busy,
    position(time) {
      const p = find((piece) => piece.to >= time);
      return p.start + ((time - p.from) / (p.to - p.from)) * (p.end - p.start);
    },
    time(position) {
      const p = find((piece) => piece.end >= position);
      return p.from + ((position - p.start) / (p.end - p.start)) * (p.to - p.from);
    },
  };
})();

// roundStep returns the first round number of a unit that is at least least.
function roundStep(least, unit) {
  const power = 10 ** Math.floor(Math.log10(least / unit)) * unit;
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

function timeStep(least) {
  if (least <= SECOND) return roundStep(Math.max(least, 1), 1);
  const sixty = [1, 2, 5, 10, 15, 30];
  const steps = [...sixty.map((n) => n * SECOND), ...sixty.map((n) => n * MINUTE), ...[1, 2, 3, 6, 12].map((n) => n * HOUR)];
  return steps.find((step) => step >= least) ?? roundStep(Math.max(least, DAY), DAY);
}
