// Everything that the trace holds about the selected line.

const HOTTEST = 3; // nats at which a token's shade is full
const nodeReasons = new Map(trace.nodeReasons);
const candidateReasons = new Map(trace.candidateReasons);

function prose(className, content) {
  return Object.assign(make("p", `prose ${className}`, content), { dir: "auto" });
}

function jump(id) {
  return Object.assign(make("button", "jump", `#${id}`), { line: nodes.get(id) });
}

function token([text, nats]) {
  const span = make("span", "token", text);
  span.style.setProperty("--heat", Math.min(nats / HOTTEST, 1));
  span.title = `${nats.toFixed(2)} nats`;
  return span;
}

function candidate({ text, reason, twin, similarity }) {
  const why = make(
    "p",
    "quiet",
    candidateReasons.get(reason) ?? reason,
    twin !== null && [" · ", jump(twin)],
    similarity !== null && ` · cosine ${similarity.toFixed(2)}`,
  );
  return make("li", "", prose("", marked(text)), why);
}

function candidates(group) {
  const members = group.members.filter(exists);
  const heading = make("h3", "", `${members.length} ${group.why}`);
  return make("div", "", heading, make("ul", "candidates", members.map(candidate)));
}

function figures(node) {
  const pairs = [
    ["entropy", node.entropy.toFixed(2)],
    ["nats", node.nats.toFixed(2)],
    ["support", String(node.support)],
    ["value", node.value?.toFixed(2)],
  ];
  const cell = ([name, value]) => value && make("div", "", make("dt", "", name), make("dd", "", value));
  return make("dl", "figures", pairs.map(cell));
}

function describe(node) {
  const scale = make("small", "", "0", make("i", "scale"), `${HOTTEST} nats`);
  const plan = trace.task === "decompose" ? "Direct attempt" : "Plan from here";
  return [
    make(
      "h2",
      "",
      `Node ${node.id} · depth ${node.level}`,
      make("span", `pill ${node.heat}`, node.reason),
      node.won && make("span", "pill won", "winning path"),
    ),
    prose("lead", marked(node.text)),
    figures(node),
    make("p", "quiet", nodeReasons.get(node.reason)),
    node.needs.length && [make("h3", "", "Given the results of"), make("p", "", node.needs.map(jump))],
    node.result && [make("h3", "", "Result"), prose("", marked(node.result))],
    node.plan.length && [make("h3", "", plan, scale), prose("plan", node.plan.map(token))],
    node.answer !== null && [make("h3", "", "Leads to"), prose("", marked(node.answer))],
    node.children.filter((child) => child.members && exists(child)).map(candidates),
  ];
}

function describeGroup(group) {
  const { id, text } = group.parent;
  const heading = make("h2", "", group.why === "merged" ? "Merged into" : "Dropped under", jump(id));
  return [heading, prose("lead", text), candidates(group)];
}

function drawInspector() {
  const line = state.selected;
  const parts = line.members ? describeGroup(line) : describe(line);
  byId("inspector").replaceChildren(make("div", "", ...parts));
  byId("inspector").scrollTop = 0;
}
