// The whole tree at a glance: depth runs down, and each parent stands over its leaves.

const MARGIN = 18;
const WIDEST_GAP = 56; // pixels between neighbouring leaves

function place() {
  const all = [...nodes.values()];
  const below = (node) => node.children.filter((child) => !child.members);
  const leaves = all.filter((node) => !below(node).length);
  const { width, height } = byId("map").getBoundingClientRect();
  const across = Math.min((width - 2 * MARGIN) / Math.max(leaves.length - 1, 1), WIDEST_GAP);
  const levels = all.reduce((most, node) => Math.max(most, node.level), 0);
  leaves.forEach((leaf, i) => (leaf.x = width / 2 + (i - (leaves.length - 1) / 2) * across));
  for (const node of all.toReversed()) {
    const children = below(node);
    if (children.length) node.x = (children[0].x + children.at(-1).x) / 2;
    node.y = levels ? MARGIN + (node.level / levels) * (height - 2 * MARGIN) : height / 2;
  }
  byId("map").style.setProperty("--dot", `${Math.max(Math.min(across * 0.8, 10), 2.5)}px`);
}

const dotAt = ({ x, y }) => `M${x} ${y}h0`;

function edgeTo({ x, y, parent }) {
  const middle = (y + parent.y) / 2;
  return `M${parent.x} ${parent.y}C${parent.x} ${middle} ${x} ${middle} ${x} ${y}`;
}

function stroke(selector, items, shape) {
  byId("map").querySelector(selector).setAttribute("d", items.map(shape).join(""));
}

function drawMap() {
  const grown = [...nodes.values()].filter(exists);
  const children = grown.filter((node) => node.parent);
  const lit = grown.filter((node) => !state.query || node.match);
  stroke(".edges", children, edgeTo);
  stroke(".won", children.filter((node) => node.won), edgeTo);
  for (const heat of ["low", "high"]) {
    stroke(`.${heat}`, lit.filter((node) => node.heat === heat), dotAt);
  }
}

function drawRing() {
  const node = state.selected.members ? state.selected.parent : state.selected;
  for (const selector of [".ring", ".gap"]) stroke(selector, [node], dotAt);
}

function nodeNear(event) {
  const { left, top } = byId("map").getBoundingClientRect();
  const away = (node) => Math.hypot(left + node.x - event.clientX, top + node.y - event.clientY);
  return [...nodes.values()].filter(exists).reduce((a, b) => (away(b) < away(a) ? b : a));
}
