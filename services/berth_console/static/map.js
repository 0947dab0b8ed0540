// The map of nodes: one canvas for each zone, so that 5,000 nodes cost a few milliseconds to draw.

import { address, byId, el, many } from "./dom.js";

const RESOURCES = ["cpu", "memory", "pods"];
const CORDONED = 3;
const BYTES_PER_NODE = 4;
// With few nodes, each is a tile with its name and its numbers.
const MOST_TILES = 72;
const TILE = { width: 104, height: 52 };
// The share of the window's height that the map aims for.
const MAP_SHARE = 0.5;
// Room around the cells for a ring.
const EDGE = 5;

let zones = [];
let nodeCount = 0;
let use = new Uint8Array();
let marks = { ringed: new Set(), lit: null };

export function setLayout(layout) {
  nodeCount = 0;
  zones = layout.zones.map(({ name, nodes }) => {
    const zone = { nodes, first: nodeCount, canvas: el("canvas"), summary: el("span.quiet") };
    nodeCount += nodes.length;
    zone.box = el("div.zone", el("h3", el("span", name || "No zone"), zone.summary), zone.canvas);
    zone.canvas.role = "img";
    zone.canvas.ariaLabel = `${many(nodes.length, "node")} in ${name || "no zone"}`;
    zone.canvas.onmousemove = (event) => hover(zone, event);
    zone.canvas.onmouseleave = () => (byId("tooltip").hidden = true);
    zone.canvas.onclick = (event) => {
      const name = nodes[indexAt(zone, event)];
      if (name) location.hash = address("node", name);
    };
    return zone;
  });
  byId("zones").replaceChildren(...(nodeCount ? zones.map((zone) => zone.box) : [el("p.empty", "No nodes.")]));
}

export function setUse(encoded) {
  use = Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));
  draw();
}

/** Ring the nodes of `ringed`. With `lit`, fade all but those. */
export function mark(changes) {
  marks = { ...marks, ...changes };
  draw();
}

const bytesOf = (zone, index) => use.subarray(BYTES_PER_NODE * (zone.first + index)).subarray(0, BYTES_PER_NODE);

function indexAt({ grid, nodes }, { offsetX, offsetY }) {
  const column = Math.floor((offsetX - EDGE) / grid.across);
  const index = Math.floor((offsetY - EDGE) / grid.down) * grid.columns + column;
  return column >= 0 && column < grid.columns && index in nodes ? index : -1;
}

function hover(zone, event) {
  const [tooltip, index] = [byId("tooltip"), indexAt(zone, event)];
  tooltip.hidden = index < 0;
  zone.canvas.style.cursor = index < 0 ? "" : "pointer";
  if (index < 0) return;
  const [cpu, memory, pods, cordoned] = bytesOf(zone, index);
  const numbers = `CPU ${cpu}% · memory ${memory}% · pods ${pods}%${cordoned ? " · cordoned" : ""}`;
  tooltip.replaceChildren(el("strong", zone.nodes[index]), el("div", numbers));
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8)}px`;
  tooltip.style.top = `${event.clientY + 16}px`;
}

function theme() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  const stops = [0, 1, 2, 3, 4].map((step) => colour(`use-${step}`).match(/\w\w/g).map((hex) => parseInt(hex, 16)));
  const ramp = Array.from({ length: 101 }, (_, percent) => {
    const step = Math.min(3, Math.floor(percent / 25));
    const rgb = stops[step].map((low, at) => Math.round(low + (stops[step + 1][at] - low) * (percent / 25 - step)));
    const isLight = 0.3 * rgb[0] + 0.59 * rgb[1] + 0.11 * rgb[2] > 140;
    return { fill: `rgb(${rgb})`, ink: isLight ? "#0d1b26" : "#ffffff" };
  });
  const cordoned = { fill: colour("cordoned"), ink: colour("ink") };
  return { ramp, cordoned, ring: colour("ring"), card: colour("card"), font: style.fontFamily };
}

function gridFor(width) {
  if (nodeCount <= MOST_TILES) {
    const columns = Math.max(1, Math.floor(width / TILE.width));
    return { columns, across: Math.floor(width / columns), down: TILE.height, gap: 5, tiles: true };
  }
  const side = Math.floor(Math.sqrt((0.9 * byId("zones").clientWidth * MAP_SHARE * innerHeight) / nodeCount));
  const pitch = Math.max(6, Math.min(32, side));
  return { columns: Math.floor(width / pitch) || 1, across: pitch, down: pitch, gap: pitch > 14 ? 3 : 1 };
}

function draw() {
  const look = theme();
  const chosen = RESOURCES.indexOf(document.querySelector("#measure :checked").value);
  const percentOf = (bytes) => (chosen < 0 ? Math.max(bytes[0], bytes[1], bytes[2]) : bytes[chosen]);
  const widths = zones.map((zone) => zone.canvas.clientWidth);
  zones.forEach((zone, at) => drawZone(zone, widths[at], look, percentOf));
}

function drawZone(zone, width, look, percentOf) {
  const { canvas, nodes } = zone;
  const { columns, across, down, gap, tiles } = (zone.grid = gridFor(width - 2 * EDGE));
  const height = Math.ceil(nodes.length / columns) * down + 2 * EDGE;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(EDGE, EDGE);
  const boxOf = (index) => [(index % columns) * across, Math.floor(index / columns) * down, across - gap, down - gap];
  let total = 0;
  nodes.forEach((name, index) => {
    const [bytes, box] = [bytesOf(zone, index), boxOf(index)];
    const percent = percentOf(bytes) || 0;
    const { fill, ink } = bytes[CORDONED] ? look.cordoned : look.ramp[percent];
    total += percent;
    pen.globalAlpha = marks.lit && !marks.lit.has(name) ? 0.15 : 1;
    pen.fillStyle = fill;
    if (gap > 1) {
      pen.beginPath();
      pen.roundRect(...box, gap + 1);
      pen.fill();
    } else pen.fillRect(...box);
    if (tiles) label(pen, box, ink, look.font, name, bytes[CORDONED] ? `${percent}% · cordoned` : `${percent}%`);
  });
  pen.globalAlpha = 1;
  nodes.forEach((name, index) => marks.ringed.has(name) && ring(pen, boxOf(index), look));
  zone.summary.textContent = `${many(nodes.length, "node")} · ${Math.round(total / nodes.length)}%`;
}

function label(pen, [x, y, width], ink, font, name, numbers) {
  pen.fillStyle = ink;
  pen.font = `600 12px ${font}`;
  // Node names tend to differ at their ends.
  let shown = name;
  for (let cut = 1; pen.measureText(shown).width > width - 18 && cut < name.length; cut++) shown = `…${name.slice(cut)}`;
  pen.fillText(shown, x + 9, y + 20);
  pen.font = `11px ${font}`;
  pen.fillText(numbers, x + 9, y + 36, width - 18);
}

function ring(pen, [x, y, width, height], look) {
  const out = width < 14 ? 2 : 1;
  for (const [colour, thickness] of [[look.card, 5], [look.ring, 2.5]]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
    pen.beginPath();
    pen.roundRect(x - out, y - out, width + 2 * out, height + 2 * out, 5);
    pen.stroke();
  }
}

byId("measure").onchange = draw;
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
new ResizeObserver(() => requestAnimationFrame(draw)).observe(byId("zones"));
