// The trace's lines in reading order, and which of them show. A line is a node, or a group of
// rejected candidates (it then has `members`).

const byId = (id) => document.getElementById(id);
const trace = JSON.parse(byId("data").textContent);
const { lines } = trace;
const nodes = new Map(lines.filter((line) => !line.members).map((node) => [node.id, node]));
const state = { selected: lines[0], time: Infinity, query: null };

/** The only way that text enters the page: `append` makes a string a text node. */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

function link() {
  const path = new Set(trace.path);
  for (const line of lines) {
    line.parent = lines[line.above];
    line.level = line.parent ? line.parent.level + 1 : 0;
    line.children = [];
    line.parent?.children.push(line);
    line.won = path.has(line.id);
    line.heat = line.entropy > trace.threshold ? "high" : "low";
  }
}

/** Give each node and candidate its moment in the replay, and return the line of each moment. */
function schedule() {
  const after = new Map(trace.order.map((id) => [id, []]));
  for (const group of lines) {
    for (const member of group.members ?? []) after.get(member.after).push([member, group]);
  }
  const moments = [];
  for (const id of trace.order) {
    const rejected = after.get(id).sort(([a], [b]) => a.turn - b.turn);
    for (const [item, line] of [[nodes.get(id), nodes.get(id)], ...rejected]) {
      item.born = moments.push(line) - 1;
      line.born ??= item.born;
    }
  }
  return moments;
}

link();
const moments = schedule();

const exists = (item) => item.born <= state.time;

/** What a group's row shows: a match, or else the candidate that is least like its twin. */
function sampleOf(group) {
  const members = group.members.filter(exists);
  const unlike = (a, b) => ((b.similarity ?? 0) < (a.similarity ?? 0) ? b : a);
  return members.find((member) => state.query?.test(member.text)) ?? members.reduce(unlike);
}

function matches(line) {
  if (!state.query || !exists(line)) return false;
  const texts = line.members
    ? [line.why, ...line.members.filter(exists).map((member) => member.text)]
    : [line.text, line.answer, line.result, line.reason, planText(line)];
  return texts.some((text) => text && state.query.test(text));
}

function planText(node) {
  return (node.planText ??= node.plan.map(([text]) => text).join(""));
}

/** Decide what shows. A search keeps its matches and the lines above them. */
function sift() {
  for (const line of lines) line.leadsToMatch = line.match = matches(line);
  for (const line of lines.toReversed()) {
    if (line.leadsToMatch && line.parent) line.parent.leadsToMatch = true;
  }
  for (const line of lines) {
    line.wanted = exists(line) && (!state.query || line.leadsToMatch);
    line.shown = line.wanted && (!line.parent || (line.parent.shown && !line.parent.folded));
  }
  while (!state.selected.shown && state.selected.parent) state.selected = state.selected.parent;
}

function unfoldAbove(line) {
  for (let above = line.parent; above; above = above.parent) above.folded = false;
}

/** `text` with the search's matches marked. */
function marked(text) {
  if (!state.query) return text;
  return text.split(state.query).map((part, i) => (i % 2 ? make("mark", "", part) : part));
}
