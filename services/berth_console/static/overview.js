// The parts that follow the log: totals, the pipeline and pending pods.

import { byId, el, fill, many, meter, moment, number, podLink, some } from "./dom.js";

const RATE_SECONDS = 5;
const STAGE_TONES = { working: "good", waiting: "warn" };
const REASON_TONES = { Unschedulable: "warn", Unsupported: "bad", SchedulerError: "bad", Nominated: "info" };

const sum = (values) => values.reduce((total, value) => total + value, 0);
const rate = (value) => (value < 10 ? value.toFixed(1) : number(value));

export function showLiveness(word, tone, banner = "") {
  Object.assign(byId("liveness"), { textContent: word, className: `badge ${tone}` });
  Object.assign(byId("banner"), { textContent: banner, hidden: !banner });
}

export function showOverview(state) {
  const { problem, loaded, doubt, current_until: until } = state;
  if (problem) showLiveness("No log", "bad", `Cannot read the log, and will keep trying: ${problem}`);
  else if (!loaded) showLiveness("Loading", "");
  else if (doubt && until) {
    showLiveness("Not live", "warn", `This log is not current after ${moment(until)}: it is an export, or nothing is being placed (${doubt}).`);
  } else if (doubt) showLiveness("Waiting", "warn", `Nothing is being placed: ${doubt}.`);
  else showLiveness("Live", "good");
  byId("schedulers").textContent = state.schedulers.length ? `schedulerName: ${state.schedulers.join(", ")}` : "";
  fill(byId("totals"), totals(state));
  fill(byId("pipeline"), (state.status?.stages ?? []).map(stage));
  fill(byId("groups"), groups(state));
}

function totals({ nodes, bound, pending, shares, binds, status }) {
  const total = (name, value, ...more) => el("div", el("span.quiet", name), el("div.figure", el("b", value), more));
  const share = (name, value) => total(name, `${Math.round(100 * value)}%`, meter(value));
  return [
    total("Nodes", number(nodes)),
    total("Pods bound", number(bound)),
    total("Pods pending", number(pending)),
    share("CPU requested", shares.cpu),
    share("Memory requested", shares.memory),
    total("Binds a second", rate(sum(binds.slice(-RATE_SECONDS)) / RATE_SECONDS), sparkline(binds)),
    status?.dead_letters > 0 && total("Dead letters", number(status.dead_letters)),
  ];
}

function sparkline(binds) {
  const canvas = Object.assign(el("canvas.spark"), { width: 2 * binds.length, height: 48 });
  const [pen, highest] = [canvas.getContext("2d"), Math.max(1, ...binds)];
  canvas.title = `The last ${binds.length} seconds`;
  pen.fillStyle = getComputedStyle(document.body).getPropertyValue("--accent");
  binds.forEach((count, at) => pen.fillRect(2 * at, 48, 2, -2 - (46 * count) / highest));
  return canvas;
}

function stage({ stage: name, state, active, standbys }) {
  const of = (field) => sum(active.map((copy) => copy[field]));
  const cell = (label, value) => el("div", el("b", active.length ? value : "–"), el("span.quiet", label));
  const copies = [active.length > 1 && `×${active.length}`, standbys.length && `+${standbys.length} standby`];
  const waiting = active.find((copy) => copy.waiting_for)?.waiting_for;
  return el(
    "li.card",
    el("h3", el("span", name), el("span.quiet", copies.filter(Boolean).join(" ")), el(`span.state.${STAGE_TONES[state] ?? "bad"}`, state)),
    el("div.rates", cell("records in/s", rate(of("read_per_second"))), cell("out/s", rate(of("written_per_second"))), cell("lag", number(of("lag")))),
    waiting ? el("p.warn", `Waiting: ${waiting}`) : null,
  );
}

function groups(state) {
  if (!state.pending) return el("p.empty", state.loaded ? "No pod is pending." : "Reading the log…");
  const others = state.pending - sum(state.groups.map((group) => group.count));
  const shown = state.groups.map(({ reason, causes: [cause, ...lesser], count, pods }) =>
    el(
      "div.group",
      el("b.count", number(count)),
      el(
        "div",
        el("h3", el("span", cause), el(`span.badge.${Object.hasOwn(REASON_TONES, reason) ? REASON_TONES[reason] : "plain"}`, reason)),
        lesser.length > 0 && el("p.quiet", `also: ${lesser.join(" · ")}`),
        some(pods, podLink, pods.length, count),
      ),
    ),
  );
  return [shown, others > 0 && el("p.empty", `And ${many(others, "pod")} with rarer reasons.`)];
}
