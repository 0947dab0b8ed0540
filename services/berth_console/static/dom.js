// Every element is made here. Strings become text nodes, so nothing from the log is ever read as markup.

export const byId = (id) => document.getElementById(id);

/** `kind` is a tag and its classes, as in "span.badge.good". Children that are null or false are left out. */
export function el(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Replaces the children only if they differ, so that a selection or a click survives a refresh. */
export function fill(parent, ...children) {
  const fresh = [...el("div", children).childNodes];
  fresh.forEach((child, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child) || child.querySelector?.("canvas")) old.replaceWith(child);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

export const number = (value) => Math.round(value).toLocaleString("en");
export const many = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const moment = (time) => new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
export const address = (view, name) => `#${new URLSearchParams({ [view]: name })}`;
export const podAddress = (key) => address("why", key.replace("/", "/pod/"));

const link = (href, text) => Object.assign(el("a.name", text), { href });
export const podLink = (key) => link(podAddress(key), key);
export const nodeLink = (name) => link(address("node", name), name);

export function some(names, toLink, most, total = names.length) {
  const rest = total - Math.min(most, names.length);
  return el("span.names", names.slice(0, most).map(toLink), rest > 0 && el("span.quiet", `+${number(rest)} more`));
}

export function meter(share) {
  const filled = el("span");
  filled.style.width = `${Math.min(100, Math.round(100 * share))}%`;
  return el("span.meter", filled);
}

export async function get(view, query = "", seconds = 10) {
  const url = `api/${view}?${new URLSearchParams({ q: query })}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(1000 * seconds) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
