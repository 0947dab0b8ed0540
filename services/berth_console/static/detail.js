// The side panel: why a pod waits or went where it did, or what is on a node. The URL's fragment says which.

import { byId, el, get, many, meter, moment, nodeLink, number, podLink, some } from "./dom.js";
import { mark } from "./map.js";

const TONES = { bound: "good", placed: "good", deleted: "plain", unknown: "plain", unsupported: "bad" };
const CHANGES = { pod: "the pod", node: "a node", neighbour: "another pod" };
const PATIENCE_SECONDS = 120;

let latest = 0;

const section = (title, items) => items.length > 0 && el("section", el("h3", title), items);
const headline = (name, state) => el("h2", el("span", name), state && el(`span.badge.${TONES[state] ?? "warn"}`, state));

export async function showDetail() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const [view, turn] = [["why", "node"].find((name) => asked.has(name)), ++latest];
  byId("detail").hidden = !view;
  mark({ ringed: new Set(), lit: null });
  if (!view) return;
  byId("answer").replaceChildren(el("p.empty", "Reading the log…"));
  let content;
  let ringed = [];
  try {
    const found = await get(view, asked.get(view), PATIENCE_SECONDS);
    [content, ringed] = view === "node" ? node(found) : found.workload ? workload(found) : pod(found);
  } catch (error) {
    content = [headline(asked.get(view), null), el("p.bad", error.message)];
  }
  if (turn !== latest) return;
  byId("answer").replaceChildren(el("div", content));
  if (byId("detail").getBoundingClientRect().top < 0) byId("detail").scrollIntoView();
  mark({ ringed: new Set(ringed) });
}

// Each of these returns the panel's content, and the nodes to ring on the map.

function node({ name, cordoned, resources, taints, labels, pods }) {
  const chips = (texts) => texts.map((text) => el("code", text));
  const use = resources.map((found) => el("div.row.use", el("span", found.name), meter(found.share), el("span.quiet", found.text)));
  const content = [
    headline(name, cordoned && "cordoned"),
    section("Requested", use),
    section("Taints", chips(taints)),
    section("Labels", chips(labels.map(([key, value]) => `${key}=${value}`))),
    section(many(pods.length, "pod"), [some(pods, podLink, pods.length)]),
  ];
  return [content, [name]];
}

function workload(told) {
  const zones = Object.entries(told.bound_by_zone).map(([zone, count]) => el("code", `${zone}: ${number(count)}`));
  const bound = Object.keys(told.bound);
  const content = [
    headline(told.workload, told.state),
    el("p.summary", told.summary),
    section("Bound by zone", zones),
    section("Bound", bound.length ? [some(bound, podLink, 8)] : []),
    told.groups.map((group) => [
      section(`Pending alike: ${number(group.pods.length)}`, [some(group.pods, podLink, 4)]),
      story(group.example),
    ]),
  ];
  return [content, Object.values(told.bound)];
}

function pod(told) {
  const misses = told.assessment?.near_misses.map((miss) => miss.node) ?? [];
  return [[headline(told.pod, told.state), story(told)], told.node ? [told.node] : misses];
}

function story({ summary, notes, assessment, rejection, evictions, timeline }) {
  const evicted = ({ victims, node, preemptor }) =>
    el("p.row", some(victims, podLink, 6), " from ", nodeLink(node), " for ", podLink(preemptor));
  return [
    el("p.summary", summary),
    notes.map((note) => el("p.note", note)),
    assessment && assessed(assessment),
    section("Latest rejection", rejection ? [el("p.quiet", rejection)] : []),
    section("Evicted", evictions.map(evicted)),
    timeline.length > 0 && section(`Timeline, from ${moment(timeline[0].time)}`, timeline.map((found) => entry(found, timeline[0].time))),
  ];
}

function assessed({ nodes, feasible, ranking, refused, near_misses: misses, remedies }) {
  const remedy = ({ changes, action, nodes }) =>
    el("div.row.remedy", el("span.badge.good", CHANGES[changes]), el("div", action, " ", el("span.names", el("span.quiet", "→ fits"), some(nodes, nodeLink, 1))));
  const untried = misses.length ? [el("p.quiet", "None of the single changes tried would do.")] : [];
  return [
    ranking && section(`Scores: ${number(feasible)} of ${many(nodes, "node")} fitted`, [el("p", ranking.verdict), scores(ranking.contenders)]),
    section("Any one of these changes would let it fit", remedies.length ? remedies.map(remedy) : untried),
    section("Nearest misses", misses.map((miss) => el("p.row", nodeLink(miss.node), " ", miss.obstacles.join("; ")))),
    section("Rejected by", refused.map((found) => refusal(found, nodes))),
  ];
}

function refusal({ rule, reasons, nodes }, total) {
  const counted = Object.entries(reasons).map(([reason, count]) => `${number(count)} ${reason}`);
  const row = el(
    "div.row.refusal",
    el("div.use", el("b", rule), meter(nodes.length / total), el("span.quiet", many(nodes.length, "node"))),
    el("p.quiet", counted.join(" · ")),
    some(nodes, nodeLink, 3),
  );
  row.onmouseenter = () => mark({ lit: new Set(nodes) });
  row.onmouseleave = () => mark({ lit: null });
  return row;
}

function scores(contenders) {
  if (!contenders.length) return null;
  const row = (name, values) => {
    const best = Math.min(...values) < Math.max(...values) && Math.max(...values);
    return el("tr", el("th", name), values.map((value) => el(value === best ? "td.best" : "td", String(value))));
  };
  const rules = Object.keys(contenders[0].scores);
  const table = el(
    "table",
    el("thead", el("tr", el("td"), contenders.map((found) => el("th", nodeLink(found.node))))),
    el("tbody", rules.map((rule) => row(rule, contenders.map((found) => found.scores[rule])))),
    el("tfoot", row("Total", contenders.map((found) => found.total))),
  );
  return el("div.scores", table);
}

function entry({ time, stage, what, times }, start) {
  const repeats = times > 1 && el("span.quiet", ` ×${number(times)}`);
  return el("div.entry", el("span.quiet", `+${(time - start).toFixed(3)} s`), el("b", stage), el("span", what, repeats));
}
