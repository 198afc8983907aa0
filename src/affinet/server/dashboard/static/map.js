// The map: points for users and items, the groups' names, and what the current lists hold.

import { describe } from "./api.js";
import { $, html, say, shorten, svg, title, whole } from "./dom.js";

const MARGIN = 30;
const REACH = 18; // pixels from the pointer
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const [dots, marks, names, cursor] = ["dots", "marks", "names", "cursor"].map((id) => svg("g", { id }));
let map = { points: [], groups: [] };
let points = new Map();
let shown = { user: null, feed: [], recent: [] };
let current = null;
let pending;

const find = (side, id) => (id === null ? undefined : points.get(`${side} ${id}`));
export const groupOf = (side, id) => `group-${find(side, id)?.group ?? "none"}`;

export function showMap(latest) {
  map = latest;
  points = new Map(map.points.map((point) => [`${point.side} ${point.id}`, point]));
  say($("map-message"), map.message ?? "");
  const count = (side) => whole(map.points.filter((point) => point.side === side).length);
  say($("map-size"), points.size ? `${count("user")} users, ${count("item")} items` : "");
  $("atlas").classList.toggle("blank", !points.size);
  draw();
}

export function highlight(user, feed, recent) {
  shown = { user, feed, recent };
  const [me, ...ends] = [find("user", user), ...feed.map((id) => find("item", id))];
  const suggested = ends.filter(Boolean);
  const tried = recent.map((id) => find("item", id)).filter(Boolean);
  marks.replaceChildren(
    ...(me ? [...suggested, ...tried].map((end) => svg("line", { x1: me.left, y1: me.top, x2: end.left, y2: end.top })) : []),
    ...suggested.map((point) => circle(point, 8, "ring")),
    ...tried.map((point) => circle(point, 7, "tried")),
    ...(me ? [circle(me, 8, "me"), svg("text", { x: me.left + 12, y: me.top + 4 }, shorten(user, 18))] : []),
  );
}

// `choose` is called with the point that was clicked or entered.
export function startMap(choose) {
  const plot = $("map");
  const under = (event) => {
    const { left, top } = plot.getBoundingClientRect();
    return nearest((point) => Math.hypot(point.left - event.clientX + left, point.top - event.clientY + top), REACH);
  };
  plot.append(dots, marks, names, cursor);
  plot.addEventListener("pointermove", (event) => point(under(event)));
  plot.addEventListener("pointerleave", () => point(null));
  plot.addEventListener("blur", () => point(null));
  plot.addEventListener("click", (event) => under(event) && choose(under(event)));
  plot.addEventListener("keydown", (event) => {
    if (event.key in ARROWS) point(current ? step(...ARROWS[event.key]) : (find("user", shown.user) ?? map.points[0]));
    else if (event.key === "Escape") point(null);
    else if (current && ["Enter", " "].includes(event.key)) choose(current);
    else return;
    event.preventDefault();
  });
  new ResizeObserver(draw).observe($("plot"));
}

function draw() {
  const { clientWidth: width, clientHeight: height } = $("plot");
  for (const one of map.points) {
    one.left = MARGIN + one.x * (width - 2 * MARGIN);
    one.top = MARGIN + one.y * (height - 2 * MARGIN);
  }
  const size = points.size > 700 || width < 400 ? 2.4 : 3.6;
  dots.replaceChildren(...map.points.map((one) => dot(one, size)));
  names.replaceChildren(...(map.groups.length > 1 ? map.groups.map((name, group) => label(name, group, width)) : []));
  highlight(shown.user, shown.feed, shown.recent);
  point(current && find(current.side, current.id));
}

const circle = (at, r, name) => svg("circle", { cx: at.left, cy: at.top, r, class: name });

function dot(at, size) {
  if (at.side === "user") return circle(at, size * 1.3, `user group-${at.group}`);
  const box = { x: at.left - size, y: at.top - size, width: 2 * size, height: 2 * size, rx: 1 };
  return svg("rect", { ...box, class: `item group-${at.group}` });
}

// Above its group, or on it where another group is in the way.
function label(name, group, width) {
  const members = map.points.filter((one) => one.group === group);
  if (!members.length) return svg("text");
  const share = (axis, part) => members.map((one) => one[axis]).sort((a, b) => a - b)[Math.floor(part * members.length)];
  const text = shorten(name, 20);
  const half = 4 * text.length;
  const x = Math.min(Math.max(share("left", 0.5), half), width - half);
  const above = share("top", 0) - 11;
  const crowded = map.points.some((one) => Math.abs(one.left - x) < half && Math.abs(one.top - above + 4) < 10);
  return svg("text", { x, y: crowded ? share("top", 0.5) : above, class: `group-${group}` }, text);
}

function nearest(distance, limit = Infinity) {
  let best = null;
  for (const one of map.points) {
    const far = distance(one);
    if (far < limit) [best, limit] = [one, far];
  }
  return best;
}

// The closest point in a direction, where going sideways counts double.
function step(dx, dy) {
  const cost = (one) => {
    const [x, y] = [one.left - current.left, one.top - current.top];
    return x * dx + y * dy > 0 ? x * dx + y * dy + 2 * Math.abs(x * dy + y * dx) : Infinity;
  };
  return nearest(cost) ?? current;
}

function point(at) {
  current = at ?? null;
  const tip = $("tip");
  cursor.replaceChildren(...(at ? [circle(at, 9, "pointed")] : []));
  $("map").classList.toggle("pointing", Boolean(at));
  const key = at ? `${at.side} ${at.id}` : "";
  if (key !== tip.dataset.key) {
    tip.dataset.key = key;
    clearTimeout(pending);
    caption(at);
    if (at?.side === "item") pending = setTimeout(() => entitle(at, key), 60);
  }
  if (!at) return;
  tip.style.left = `${at.left}px`;
  tip.style.top = `${at.top}px`;
  tip.style.translate = `${-100 * at.x}% ${at.y < 0.2 ? "16px" : "calc(-100% - 16px)"}`;
}

async function entitle(at, key) {
  const items = await describe([at.id]).catch(() => new Map()); // The id is still there to read.
  if ($("tip").dataset.key === key) caption(at, items.get(at.id));
}

function caption(at, item) {
  if (!at) return $("tip").replaceChildren();
  const about = at.side === "user" ? "User" : item?.author_id ? `Item by ${shorten(item.author_id, 30)}` : "Item";
  $("tip").replaceChildren(html("bdi", {}, title(at.id, item)), html("small", {}, about));
}
