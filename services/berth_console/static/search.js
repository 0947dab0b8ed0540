// The search box. Its last choice asks about the text as typed, which also finds workloads and deleted pods.

import { address, byId, el, get, podAddress } from "./dom.js";

const [input, list] = [byId("search"), byId("matches")];
let chosen = 0;

function show(options) {
  list.replaceChildren(...options);
  list.hidden = !options.length;
  input.ariaExpanded = String(!list.hidden);
  choose(0);
}

function choose(index) {
  chosen = (index + list.children.length) % list.children.length;
  [...list.children].forEach((option, at) => (option.ariaSelected = String(at === chosen)));
  list.children[chosen]?.scrollIntoView({ block: "nearest" });
}

const option = (href, text, hint) => Object.assign(el("a", el("span", text), el("span.quiet", hint)), { href, role: "option" });

async function suggest() {
  const text = input.value.trim();
  if (!text) return show([]);
  const asTyped = option(address("why", text), text, "ask the log");
  show([asTyped]);
  const { pods, nodes } = await get("search", text).catch(() => ({ pods: [], nodes: [] }));
  if (text !== input.value.trim() || list.hidden) return;
  show([
    ...pods.map(({ key, node }) => option(podAddress(key), key, node ? `pod on ${node}` : "pending pod")),
    ...nodes.map((name) => option(address("node", name), name, "node")),
    asTyped,
  ]);
}

input.oninput = input.onfocus = suggest;
input.onblur = () => show([]);
// Keep the focus in the box, or the list would close before the click lands.
list.onmousedown = (event) => event.preventDefault();
list.onclick = () => input.blur();
input.onkeydown = (event) => {
  if (event.key === "Enter") list.children[chosen]?.click();
  else if (event.key === "ArrowDown") choose(chosen + 1);
  else if (event.key === "ArrowUp") choose(chosen - 1);
  else if (event.key === "Escape") input.blur();
  else return;
  event.preventDefault();
};
addEventListener("keydown", (event) => {
  if (event.target === input) return;
  if (event.key === "Escape") location.hash = "";
  if (event.key === "/") {
    event.preventDefault();
    input.select();
  }
});
