// A pipeline's stages as a graph. It runs to the right, or downwards if it would not fit.

const NODE = { w: 168, narrowest: 96, h: 62, gap: 10, link: 44, passing: 2 }; // pixels

// layers puts each stage after all that it needs. A link that skips layers gets a
// place in each of them, so that it runs between the stages there and not under them.
function layers() {
  const byName = new Map(stages.map((stage, i) => [stage.Name, i]));
  const needs = stages.map((stage) => stage.Needs.map((name) => byName.get(name)).filter((i) => i !== undefined));
  const depths = [];
  const depthOf = (i) => {
    if (depths[i] === undefined) {
      depths[i] = -1; // ends a cycle, which only a damaged record has
      depths[i] = 1 + Math.max(-1, ...needs[i].map(depthOf));
    }
    return depths[i];
  };
  const all = [], places = new Map();
  const placeOfStage = (stage, depth) => {
    const key = `${stage} ${depth}`;
    if (!places.has(key)) {
      const own = depth === depthOf(stage), sources = own ? needs[stage].filter((need) => depthOf(need) < depth) : [stage];
      places.set(key, { stage, own, from: sources.map((source) => placeOfStage(source, depth - 1)) });
      (all[depth] ??= []).push(places.get(key));
    }
    return places.get(key);
  };
  stages.forEach((_, i) => placeOfStage(i, depthOf(i)));
  return all;
}

// spread gives each place its middle across the flow, near those that it follows. It returns the widest layer's size.
function spread(all, size) {
  const room = (place) => (place.own ? size : NODE.passing) + NODE.gap;
  const widest = Math.max(...all.map((layer) => sum(layer, room)));
  for (const layer of all) {
    const pull = (place) => sum(place.from, (source) => source.across) / (place.from.length || 1);
    let edge = (widest - sum(layer, room)) / 2;
    for (const place of layer.sort((a, b) => pull(a) - pull(b))) {
      place.across = edge + room(place) / 2;
      edge += room(place);
    }
  }
  return widest;
}

function stageNode(i, narrow) {
  const stage = stages[i], total = taskCount(stage), { succeeded, failed, running } = stage.Counts;
  const parts = [[succeeded, "good"], [failed, "bad"], [running, "busy"]]
    .map(([n, colour]) => n && styled(el("i"), { width: `${(100 * n) / total}%`, background: `var(--${colour})` }));
  const note = total && stage.State !== "blocked" ? outcomes((state) => stage.Counts[state]) : stage.State;
  const share = `${number(succeeded)}/${number(total)}`;
  const node = button([
    el("span.row", stageLabel(i), total && !narrow && el("small.controls", share)),
    cut(stage.State === "failed" || failed ? "small.bad" : "small", narrow && total ? (succeeded === total ? share : `${share} · ${note}`) : note),
    el("span.progress", parts),
  ], () => listStage(i), narrow ? ".node.narrow" : ".node");
  node.dataset.state = stage.State;
  return node;
}

function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function drawGraph(all, room) {
  const down = all.length * (NODE.w * 0.8 + NODE.link) - NODE.link > room;
  const fitting = (layer) => {
    const own = sum(layer, (place) => place.own);
    return (room - layer.length * NODE.gap - (layer.length - own) * NODE.passing) / own;
  };
  const w = clamp(down ? Math.min(...all.map(fitting)) : (room + NODE.link) / all.length - NODE.link, NODE.narrowest, NODE.w);
  const [length, size, link] = down ? [NODE.h, w, NODE.link * 0.8] : [w, NODE.h, NODE.link];
  const point = (along, across) => (down ? [across, along] : [along, across]);
  const [width, height] = point(all.length * (length + link) - link, spread(all, size));
  const links = svg("svg", { width, height, "aria-hidden": true }), nodes = [];
  all.forEach((layer, depth) => {
    const start = depth * (length + link);
    for (const place of layer) {
      for (const source of place.from) {
        const curve = [point(start - link / 2, source.across), point(start - link * 0.7, place.across), point(start - 9, place.across)];
        const end = place.own
          ? `L${point(start - 1, place.across)} M${point(start - 6, place.across - 4)} L${point(start - 1, place.across)} L${point(start - 6, place.across + 4)}`
          : `L${point(start + length, place.across)}`;
        links.append(svg("path", { d: `M${point(start - link, source.across)} C${curve.join(" ")} ${end}` }));
      }
      const [left, top] = point(start, place.across - size / 2);
      if (place.own) nodes.push(styled(stageNode(place.stage, w < 130), { left: `${left}px`, top: `${top}px`, width: `${w}px`, height: `${NODE.h}px` }));
    }
  });
  return styled(el("div", links, nodes), { width: `${width}px`, height: `${height}px` });
}

function showGraph() {
  const graph = $("graph"), all = layers();
  let drawn;
  const draw = () => {
    if (drawn === graph.clientWidth) return;
    drawn = graph.clientWidth;
    graph.replaceChildren(drawGraph(all, drawn - 32));
  };
  graph.hidden = false;
  draw();
  addEventListener("resize", draw);
}
