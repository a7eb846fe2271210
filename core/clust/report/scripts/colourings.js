// The ways to colour the map. Each has a label for every item; those with titles have a legend.

const RAMP = ["#9db7d6", "#86a3d6", "#8f8bd0", "#ab73c0", "#cb5da0", "#e25076", "#ec5a45", "#f07c12"];

function colourings() {
  const level = ({ n_clusters, names }, at) => ({
    name: `Level of ${n_clusters}`,
    labels: items.levels[at],
    colour: colourOf,
    title: (group) => levelTitle(at, group),
    tag: (group) => names?.[group] || group,
    isLevel: true,
  });
  const scale = (name, values, low, high) => ({
    name,
    labels: values.map((value) =>
      Math.max(0, Math.min(RAMP.length - 1, Math.floor(((value - low) / (high - low)) * RAMP.length)))),
    colour: (step) => RAMP[step],
    ends: [low, high].map(hundredths),
  });
  const className = (group) => items.classes[group];
  const odd = Float64Array.from(items.outlier).sort()[Math.floor(items.outlier.length * 0.998)];
  return [
    {
      name: "Cluster",
      labels: grouping.cluster,
      colour: colourOf,
      title: titleOf,
      tag: (cluster) => grouping.cardOf.get(cluster).name || cluster,
      typical: (cluster) => grouping.cardOf.get(cluster).typical.filter(hasPicture),
      size: (cluster) => grouping.cardOf.get(cluster).size,
    },
    ...run.levels.map(level),
    ...(items.truth ? [{ name: "True label", labels: items.truth, colour: colourOf, title: className, tag: className }] : []),
    scale("Confidence", grouping.confidence, 100, 40),
    scale("Outlier score", items.outlier, 100, Math.max(odd, 120)),
  ];
}

/** Of `among`, the one nearest the median marks a group: a mean can fall where there is nothing. */
function middleOf(members, among = members) {
  const [x, y] = [items.x, items.y].map((axis) => Float32Array.from(members, (item) => axis[item]).sort()[members.length >> 1]);
  const away = (item) => (items.x[item] - x) ** 2 + (items.y[item] - y) ** 2;
  return among.reduce((best, item) => (away(item) < away(best) ? item : best));
}
