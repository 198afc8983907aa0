// Everything on the page is built here, from text nodes and attributes, and never from markup.

export const $ = (id) => document.getElementById(id);
export const whole = (number) => number.toLocaleString("en");

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Setting the same text again would make a screen reader repeat it.
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function warn(node, text) {
  say(node, text);
  node.hidden = !text;
}

export function shorten(text, most) {
  const letters = [...text.slice(0, 2 * most + 2)];
  return letters.length > most ? letters.slice(0, most - 1).join("") + "…" : text;
}

export const title = (id, item) => shorten(item?.text?.trimStart().split("\n", 1)[0] || id, 140);

// Replace a list's rows. Those that stay slide to their new places, and keep the keyboard's focus.
export function rearrange(list, rows) {
  const before = new Map([...list.children].map((row) => [row.dataset.id, row.offsetTop]));
  const place = [...list.children].findIndex((row) => row.contains(document.activeElement));
  const focused = list.children[place]?.dataset.id;
  list.replaceChildren(...rows);
  if (place >= 0) {
    const row = rows.find((one) => one.dataset.id === focused) ?? rows[Math.min(place, rows.length - 1)];
    (row?.querySelector("button, a") ?? row)?.focus({ preventScroll: true });
  }
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  for (const row of rows.filter((one) => "id" in one.dataset)) {
    const shift = before.get(row.dataset.id) - row.offsetTop;
    const frames = Number.isNaN(shift) ? { opacity: [0, 1] } : { translate: [`0 ${shift}px`, "0 0"] };
    if (shift !== 0) row.animate(frames, { duration: 320, easing: "ease-out" });
  }
}
