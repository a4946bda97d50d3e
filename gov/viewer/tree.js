// The outline. Rows are flat, so that no depth of tree can nest too far, and come in blocks that
// the browser lays out only when they are on the screen.

const BLOCK = 50;
const DEEPEST = 20; // levels of indentation, as many as max_depth allows
// A gauge is full at the highest entropy, within bounds that keep the threshold readable.
const highest = lines.reduce((most, line) => Math.max(most, line.entropy ?? 0), 0);
const fullGauge = Math.min(Math.max(highest, 2 * trace.threshold), 6 * trace.threshold);

function gauge(node) {
  const bar = make("i");
  bar.style.width = `${Math.min(node.entropy / fullGauge, 1) * 100}%`;
  return make("span", `gauge ${node.heat}`, bar);
}

function nodeCells(node) {
  const needs = node.needs.map((id) => `#${id}`).join(", ");
  const seen = [node.text, node.answer, node.result, node.reason];
  const inPlan = node.match && !seen.some((text) => text && state.query.test(text));
  const step = make(
    "span",
    "step",
    make("span", "words", make("span", "id", `#${node.id}`), make("bdi", "", marked(node.text))),
    inPlan && make("span", "note", make("mark", "", "match in its plan")),
    needs && make("span", "note", `needs ${needs}`),
    node.result && make("span", "note", "→ ", make("bdi", "", marked(node.result))),
  );
  return [
    step,
    make("span", "ends", node.answer !== null && make("bdi", "", marked(node.answer))),
    gauge(node),
    make("span", `figure ${node.heat}`, node.entropy.toFixed(2)),
    make("span", "reason", marked(node.reason)),
  ];
}

function groupCells(group) {
  const { text, similarity } = sampleOf(group);
  const count = `${group.members.filter(exists).length} `;
  const into = group.why === "merged" && ` into #${group.parent.id}`;
  const why = make("b", "", count, marked(group.why), into);
  return [
    make("span", "step", make("span", "words", why, make("bdi", "", marked(text)))),
    make("span", "ends"),
    make("span", "gauge"),
    make("span", "cosine", similarity !== null && `cosine ${similarity.toFixed(2)}`),
  ];
}

function plant() {
  const blocks = [];
  byId("tree").style.setProperty("--threshold", `${(trace.threshold / fullGauge) * 100}%`);
  lines.forEach((line, index) => {
    if (index % BLOCK === 0) blocks.push(byId("tree").appendChild(make("div", "block")));
    line.row = make("div", `row ${line.members ? "group" : "node"}${line.won ? " won" : ""}`);
    Object.assign(line.row, { id: `line-${index}`, role: "treeitem", ariaLevel: line.level + 1 });
    line.row.style.setProperty("--level", Math.min(line.level, DEEPEST));
    line.row.line = line;
    line.block = blocks.at(-1);
    line.block.append(line.row);
  });
  return blocks;
}

function drawRow(line) {
  const { row, parent } = line;
  const wanted = line.children.filter((child) => child.wanted);
  line.lastChild = wanted.at(-1);
  // A rail runs past this row for each level at which a later sibling is still to come.
  const goesOn = parent && parent.lastChild !== line && line.level <= DEEPEST;
  const rail = `calc(var(--indent) * ${line.level}) 0 var(--rail),`;
  line.rails = (parent?.rails ?? "") + (goesOn ? rail : "");
  const expanded = wanted.length ? String(!line.folded) : null;
  const look = [line.rails, expanded, state.query, line.members?.filter(exists).length].join();
  if (look === line.look) return;
  line.look = look;
  row.ariaExpanded = expanded;
  row.style.setProperty("--rails", `${line.rails} 0 0 transparent`);
  const knob = make("span", "knob", make("i", `dot ${line.members ? "" : line.heat}`));
  row.replaceChildren(knob, ...(line.members ? groupCells(line) : nodeCells(line)));
}

function drawTree(blocks) {
  const counts = new Map(blocks.map((block) => [block, 0]));
  for (const line of lines) {
    if (line.row.hidden === line.shown) line.row.hidden = !line.shown;
    if (!line.shown) continue;
    counts.set(line.block, counts.get(line.block) + 1);
    drawRow(line);
  }
  for (const [block, count] of counts) block.style.containIntrinsicHeight = `${count * 2.1}rem`;
}

/** Mark the selected row, and scroll the tree (never the page) to it. */
function drawSelection() {
  const tree = byId("tree");
  const { row } = state.selected;
  const before = byId(tree.getAttribute("aria-activedescendant"));
  before?.removeAttribute("aria-selected");
  before?.parentElement.classList.remove("current");
  row.ariaSelected = "true";
  row.parentElement.classList.add("current");
  tree.setAttribute("aria-activedescendant", row.id);
  const [box, frame] = [row.getBoundingClientRect(), tree.getBoundingClientRect()];
  tree.scrollTop += Math.min(box.top - frame.top, 0) || Math.max(box.bottom - frame.bottom, 0);
}
