// What the keys, buttons and slider do.

const BEAT = 450; // milliseconds between the replay's frames, at the slowest
const LONGEST_REPLAY = 20000;
const QUICKEST_BEAT = 100;
const PAGE = 10; // rows

function offerThemes() {
  const show = (dark) => {
    document.documentElement.style.colorScheme = dark ? "dark" : "light";
    byId("theme").ariaPressed = dark;
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => show(system.matches);
  byId("theme").onclick = () => show(byId("theme").ariaPressed !== "true");
  show(system.matches);
}

const blocks = lines.length ? plant() : [];
let player = null;

function select(line) {
  if (!line) return;
  state.selected = line;
  drawSelection();
  drawRing();
  drawInspector();
}

function refresh() {
  sift();
  drawTree(blocks);
  drawMap();
  const found = lines.filter((line) => line.match).length;
  byId("found").value = state.query ? `${found} found` : "";
  byId("moment").textContent = `${state.time + 1} / ${moments.length}`;
  byId("time").value = state.time;
  select(state.selected);
}

/** Select a line, whatever hides it now. */
function reveal(line) {
  if (!line) return;
  if (!line.leadsToMatch) [byId("search").value, state.query] = ["", null];
  state.time = Math.max(state.time, line.born);
  state.selected = line;
  unfoldAbove(line);
  refresh();
}

function fold(some, folded) {
  for (const line of some) line.folded = folded(line);
  refresh();
}

const toggle = (line) => line.lastChild && fold([line], () => !line.folded);

function search() {
  const words = byId("search").value.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  state.query = words ? new RegExp(`(${words})`, "i") : null;
  if (words) {
    for (const line of lines) line.folded = false;
    state.selected = lines.find(matches) ?? state.selected;
  }
  refresh();
}

function nextMatch(step) {
  const found = lines.filter((line) => line.match);
  const at = found.indexOf(state.selected);
  reveal(found.at(at < 0 ? Math.min(step, 0) : (at + step) % found.length));
}

function travel(time) {
  state.time = Math.min(time, moments.length - 1);
  state.selected = moments[state.time];
  refresh();
}

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Replay";
}

function play() {
  const beat = Math.max(Math.min(BEAT, LONGEST_REPLAY / moments.length), QUICKEST_BEAT);
  const stride = Math.max(Math.round((moments.length * beat) / LONGEST_REPLAY), 1);
  if (state.time === moments.length - 1) travel(0);
  byId("play").textContent = "Pause";
  player = setInterval(() => {
    travel(state.time + stride);
    if (state.time === moments.length - 1) pause();
  }, beat);
}

function move(rows) {
  const shown = lines.filter((line) => line.shown);
  select(shown[Math.max(Math.min(shown.indexOf(state.selected) + rows, shown.length - 1), 0)]);
}

const TREE_KEYS = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  PageDown: () => move(PAGE),
  PageUp: () => move(-PAGE),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  ArrowLeft: (line) => (line.lastChild && !line.folded ? toggle(line) : select(line.parent)),
  ArrowRight: (line) => line.lastChild && (line.folded ? toggle(line) : move(1)),
  Enter: toggle,
  " ": toggle,
};

const SEARCH_KEYS = {
  Enter: (_, event) => nextMatch(event.shiftKey ? -1 : 1),
  ArrowDown: () => byId("tree").focus(),
  Escape: () => {
    byId("search").value = "";
    search();
    byId("tree").focus();
  },
};

function onKeys(element, keys) {
  element.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.isComposing || (event.key === "/" && event.target === byId("search"))) return;
    event.preventDefault();
    keys[event.key](state.selected, event);
  };
}

function offerTree() {
  onKeys(byId("tree"), TREE_KEYS);
  onKeys(byId("search"), SEARCH_KEYS);
  onKeys(document, { "/": () => (byId("search").focus(), byId("search").select()) });
  byId("tree").onclick = ({ target }) => {
    const line = target.closest(".row")?.line;
    select(line);
    if (target.closest(".knob")) toggle(line);
  };
  byId("inspector").onclick = ({ target }) => {
    if (!target.line) return;
    reveal(target.line);
    byId("tree").focus({ preventScroll: true });
  };
  byId("map").onclick = (event) => reveal(nodeNear(event));
  byId("search").oninput = search;
  byId("expand").onclick = () => fold(lines, () => false);
  byId("collapse").onclick = () => fold(lines, (line) => line.level > 0);
  byId("winning")?.addEventListener("click", () => {
    fold(lines, (line) => !line.won);
    reveal(nodes.get(trace.path.at(-1)));
  });
  byId("play").onclick = () => (player ? pause() : play());
  byId("time").max = state.time = moments.length - 1;
  byId("time").oninput = () => (pause(), travel(byId("time").valueAsNumber));
  place();
  refresh();
  new ResizeObserver(() => (place(), drawMap(), drawRing())).observe(byId("map"));
}

offerThemes();
if (lines.length) offerTree();
