// One user's items, people and history, and the try-out.

import { ask, describe } from "./api.js";
import { $, html, rearrange, say, shorten, title, warn } from "./dom.js";
import { groupOf, highlight } from "./map.js";

const ITEMS = 10;
const PEOPLE = 5;
const HISTORY = 20;
const MOST_TRIED = 20;
const ABOUT_ITEMS = new Set(["author_of_chosen", "close_to", "tagged_like", "chosen_with"]);
const YEAR = 31_557_600;
const AGES = { month: 2_629_800, day: 86_400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

let user = null; // null is a visitor
let recent = [];
let suggested = [];
let turn = 0; // An answer that a later question has overtaken is dropped.

export const linkTo = (id) => `#${id === null ? "visitor" : new URLSearchParams({ user: id })}`;

export function lookUp(id, tried = []) {
  [user, recent] = [id, tried];
  $("user").value = id ?? "";
  suggest(suggested);
  return refresh();
}

export function tryOut(id) {
  recent = recent.includes(id) ? recent.filter((one) => one !== id) : [...recent, id].slice(-MOST_TRIED);
  return refresh();
}

function tryAsVisitor() {
  history.pushState(null, "", linkTo(null));
  lookUp(null, recent);
}

export function suggest(ids) {
  suggested = ids;
  const chip = (id) =>
    html("a", { href: linkTo(id), "data-id": linkTo(id), "aria-current": id === user }, id === null ? "A visitor" : shorten(id, 24));
  rearrange($("suggested"), [null, ...ids].map(chip));
}

// Resolves to whether the lists are now up to date.
export async function refresh() {
  const mine = ++turn;
  try {
    const answers = await gather(user, recent);
    if (mine === turn) show(answers);
    return true;
  } catch (failure) {
    if (mine === turn) warn($("trouble"), `These lists could not be updated. ${failure.message}`);
    return false;
  }
}

async function gather(user_id, tried) {
  const [usual, changed, people, history] = await Promise.all([
    ask("v1/recommend/items", { body: { user_id, n: ITEMS } }),
    tried.length ? ask("v1/recommend/items", { body: { user_id, n: ITEMS, recent: tried } }) : null,
    ask("v1/recommend/users", { body: { user_id, n: PEOPLE } }),
    user_id === null ? [] : ask("v1/history", { query: { user_id, n: HISTORY } }),
  ]);
  const feed = changed ?? usual;
  const named = [...feed, ...people].flatMap((one) => one.reasons).filter((why) => ABOUT_ITEMS.has(why.kind));
  const ids = [...feed.map((one) => one.id), ...tried, ...history.map((one) => one.item_id)];
  const items = await describe([...ids, ...named.map((why) => why.subject)]);
  // A tried item leaves the list, and closing its gap is no move.
  const without = usual.map((one) => one.id).filter((id) => !tried.includes(id));
  return { feed, people, history, items, without };
}

function show({ feed, people, history, items, without }) {
  warn($("trouble"), "");
  say(document.querySelector(".who"), user === null ? "a visitor" : shorten(user, 40));
  const rows = feed.map((one, place) => itemRow(one, items, move(without.indexOf(one.id), place)));
  fill($("feed-list"), rows, "Nothing is left to recommend.");
  fill($("people-list"), people.map((one) => personRow(one, items)), "Nobody is left to follow.");
  const nothing = user === null ? "A visitor has no history." : "No interactions. A stranger gets what is trending.";
  fill($("history-list"), history.map((one) => historyRow(one, items)), nothing);
  const newcomers = feed.filter((one) => !without.includes(one.id)).length;
  showTryOut(items, newcomers, feed.filter((one, place) => one.id !== without[place]).length - newcomers);
  highlight(user, feed.map((one) => one.id), recent);
}

function fill(list, rows, otherwise) {
  rearrange(list, rows.length ? rows : [html("li", { class: "nothing" }, otherwise)]);
}

function showTryOut(items, newcomers, moved) {
  const note = recent.length
    ? `Trying ${recent.length} ${recent.length > 1 ? "items" : "item"}: ${newcomers} new, ${moved} moved. Nothing is stored.`
    : "Try it out: click items, and the list adapts. Nothing is stored.";
  say($("tryout-note"), note);
  $("tryout").classList.toggle("active", recent.length > 0);
  const chips = recent.map((id) => {
    const name = title(id, items.get(id));
    const attributes = { "data-id": id, "aria-label": `Remove ${name}`, click: () => tryOut(id) };
    return html("button", attributes, html("bdi", {}, shorten(name, 28)), " ×");
  });
  const reset = html("button", { class: "link", click: () => lookUp(user) }, "Reset");
  // A long history outweighs a few clicks, which this shows on their own.
  const alone = html("button", { class: "link", click: tryAsVisitor }, "Try as a visitor");
  const wasFocused = $("recent").contains(document.activeElement);
  rearrange($("recent"), recent.length ? [...chips, reset, ...(user === null ? [] : [alone])] : []);
  if (wasFocused && !recent.length) $("feed-list").querySelector("button")?.focus({ preventScroll: true });
}

function move(from, to) {
  if (from === to) return null;
  if (from < 0) return html("span", { class: "move up" }, "new");
  return html("span", { class: from > to ? "move up" : "move" }, `${from > to ? "↑" : "↓"} ${Math.abs(from - to)}`);
}

function itemRow(one, items, moved) {
  const item = items.get(one.id);
  const facts = [`id ${one.id}`, item?.author_id && `by ${item.author_id}`, `score ${one.score.toFixed(3)}`];
  const tag = item?.tags[0] && html("bdi", { class: "tag" }, shorten(item.tags[0], 18));
  const attributes = { class: "row", title: facts.filter(Boolean).join("\n"), click: () => tryOut(one.id) };
  const dot = html("i", { class: `item ${groupOf("item", one.id)}` });
  return html("li", { "data-id": one.id }, html("button", attributes, dot, lines(title(one.id, item), reasons(one, items)), moved, tag));
}

function personRow(one, items) {
  const face = html("span", { class: `face ${groupOf("user", one.id)}`, "aria-hidden": true }, [...one.id][0]);
  const link = html("a", { class: "row", href: linkTo(one.id) }, face, lines(shorten(one.id, 140), reasons(one, items)));
  return html("li", { "data-id": one.id }, link);
}

function historyRow(one, items) {
  const facts = [one.kind, age(one.timestamp), one.text && `“${shorten(one.text, 140)}”`].filter(Boolean);
  const dot = html("i", { class: `item ${groupOf("item", one.item_id)}` });
  return html("li", { class: "row" }, dot, lines(title(one.item_id, items.get(one.item_id)), facts));
}

// Each piece is isolated, so that text in one direction cannot reorder its neighbours.
function lines(first, facts) {
  const pieces = facts.flatMap((fact, i) => [i > 0 && " · ", html("bdi", {}, fact)]);
  return html("span", { class: "lines" }, html("bdi", { class: "name" }, first), html("small", {}, ...pieces));
}

// A reason that names an item ends in its id, for which a title reads better.
function reasons(one, items) {
  return one.reasons.map(({ kind, subject, text }) => {
    const item = ABOUT_ITEMS.has(kind) && text.endsWith(subject) && items.get(subject);
    return item?.text ? `${text.slice(0, -subject.length)}“${shorten(title(subject, item), 30)}”` : shorten(text, 140);
  });
}

function age(timestamp) {
  if (!timestamp) return "undated";
  const seconds = (Date.now() - Date.parse(timestamp)) / 1000;
  if (seconds > YEAR) return timestamp.slice(0, 10);
  const unit = Object.keys(AGES).find((name) => seconds >= AGES[name]);
  return unit ? relative.format(-Math.floor(seconds / AGES[unit]), unit) : "just now";
}
