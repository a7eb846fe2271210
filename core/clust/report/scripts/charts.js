// The charts of the search.

/** Round values from `low` to `high`, about `count` of them. */
function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => +((first + at) * step).toPrecision(6));
}

/** Dots and a line of points {x, score}, with `chosen` marked. */
function chart(title, xTitle, { dots, line, chosen, isLog }) {
  const [width, height, left, right, top, bottom] = [480, 250, 52, 14, 12, 44];
  const all = chosen ? [...dots, chosen] : dots;
  const range = (values, margin) => {
    const [low, high] = [smallest(values), largest(values)];
    const room = (high - low || Math.abs(high) || 1) * margin;
    return [low - room, high + room];
  };
  const warp = isLog ? Math.log : (x) => x;
  const [x0, x1] = range(all.map((point) => warp(point.x)), 0.03);
  const [y0, y1] = range(all.map((point) => point.score), 0.06);
  const across = (x) => left + ((warp(x) - x0) / (x1 - x0)) * (width - left - right);
  const down = (y) => height - bottom - ((y - y0) / (y1 - y0)) * (height - top - bottom);
  const xTicks = isLog
    ? [1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 5000].filter((x) => warp(x) >= x0 && warp(x) <= x1)
    : ticks(x0, x1, 6, 1);
  const mark = (point, kind, r) =>
    svg("circle", { class: kind, r, cx: across(point.x), cy: down(point.score) },
      svg("title", {}, `${counted(point.k, "cluster")}: ${score(point.score)}`));
  const drawing = svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    ticks(y0, y1, 5).map((y) => [
      svg("line", { x1: left, x2: width - right, y1: down(y), y2: down(y) }),
      svg("text", { x: left - 8, y: down(y) + 4, "text-anchor": "end" }, y)]),
    xTicks.map((x) => svg("text", { x: across(x), y: height - bottom + 18, "text-anchor": "middle" }, x)),
    svg("text", { x: (width + left) / 2, y: height - 4, "text-anchor": "middle" }, xTitle),
    dots.map((point) => mark(point, point.quick ? "quick" : "", 2.5)),
    svg("polyline", { points: line.map((point) => `${across(point.x)},${down(point.score)}`).join(" ") }),
    chosen && mark(chosen, "chosen", 7));
  return el("div", { class: "panel" }, el("h3", {}, title), drawing);
}

function searchCharts() {
  const { scored, higherIsBetter } = data.trials;
  const better = (a, b) => (!a || (b.score > a.score) === higherIsBetter ? b : a);
  const byK = scored.map((trial) => ({ ...trial, x: trial.k }));
  const bestAtK = [];
  for (const point of byK) if (!point.quick) bestAtK[point.k] = better(bestAtK[point.k], point);
  const fitness = run.scores[run.config.fitness];
  const inOrder = scored.map((trial, at) => ({ ...trial, x: at + 1 }));
  let best;
  const soFar = inOrder.map((point) => ({ x: point.x, score: (best = better(best, point)).score }));
  return el("div", { class: "halves" },
    chart("Score by number of clusters", "clusters", {
      dots: byK,
      line: bestAtK.filter(Boolean),
      chosen: fitness !== null && { x: run.n_clusters, k: run.n_clusters, score: fitness },
      isLog: bestAtK.length > 15,
    }),
    chart("Best score so far", "candidates", { dots: inOrder, line: soFar }));
}
