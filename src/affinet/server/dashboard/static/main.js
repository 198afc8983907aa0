// Signing in, and the loop that keeps the page live.

import { ask } from "./api.js";
import { $, say, warn } from "./dom.js";
import { linkTo, lookUp, refresh, suggest, tryOut } from "./explorer.js";
import { showMap, startMap } from "./map.js";
import { showStats } from "./stats.js";

const BEAT_MS = 1000;
const LISTS_MS = 4000;
const MAP_MS = 15_000;
const MAP_PATIENCE_MS = 120_000;
const FEW_USERS = 100; // Until a folder has so many, its first map is asked for at every beat.
const WRONG_KEY = "The server does not accept this key.";

const main = document.querySelector("main");
const fragment = () => new URLSearchParams(location.hash.slice(1));
let timer;
let started = false;
let outages = 0;
let mapped = false;
let touched = false; // Once somebody has begun, the page no longer picks a user for them.

// Runs `work` when the data has changed since it last succeeded, one at a time and not too often.
function follower(work, interval) {
  let [seen, due] = [null, 0];
  return async (version, urgent) => {
    if (version === seen || due === Infinity || (Date.now() < due && !urgent)) return;
    due = Infinity;
    const done = await work();
    [seen, due] = [done ? version : null, Date.now() + interval];
  };
}

// The lists hold still under the pointer, so that a click lands on what was aimed at.
const listsHeld = () => matchMedia("(hover: hover)").matches && $("lists").querySelector("ol:hover");
const followLists = follower(async () => !listsHeld() && (await refresh()), LISTS_MS);

const followMap = follower(async () => {
  try {
    const map = await ask("v1/map", { patience: MAP_PATIENCE_MS });
    showMap(map);
    suggest(map.busiest);
    if (!location.hash && map.busiest.length && !touched) location.replace(linkTo(map.busiest[0]));
    else if (!listsHeld()) refresh(); // They take their colours from the map.
    mapped = map.points.length > 0;
    return !map.outdated;
  } catch (failure) {
    if (!mapped) showMap({ points: [], groups: [], message: `The map could not be drawn. ${failure.message}` });
    return false;
  }
}, MAP_MS);

async function beat() {
  clearTimeout(timer);
  try {
    if (!document.hidden || !started) showLive(await ask("v1/info"));
  } catch (failure) {
    if (failure.status === 401) return signOut(WRONG_KEY);
    showDown(failure.message);
  }
  clearTimeout(timer);
  timer = setTimeout(beat, BEAT_MS);
}

function showLive(info) {
  showStats(info);
  showStatus("Live", "");
  const empty = info.users + info.items === 0;
  [$("empty").hidden, $("workspace").hidden] = [!empty, empty];
  if (!started) {
    started = true;
    showMap({ points: [], groups: [], message: "Drawing the map…" });
    route();
  }
  const version = JSON.stringify([info.batches, info.jobs, outages]);
  followLists(version);
  followMap(version, !mapped && info.users < FEW_USERS);
}

function showDown(message) {
  outages += 1;
  if ($("sign-in").hidden) showStatus("Offline", `${message} What you see may be out of date. Trying again…`);
  else say($("refusal"), `${message} Trying again…`);
}

function showStatus(word, problem) {
  $("sign-in").hidden = true;
  main.hidden = $("status").hidden = $("sign-out").hidden = false;
  $("generated").hidden = !sessionStorage.getItem("affinet-generated");
  say($("status"), word);
  warn($("outage"), problem);
  document.body.classList.toggle("offline", Boolean(problem));
}

// Reloading leaves nothing of the data on the page.
function signOut(why) {
  sessionStorage.removeItem("affinet-key");
  sessionStorage.removeItem("affinet-generated");
  if (!main.hidden) {
    sessionStorage.setItem("affinet-refusal", why);
    return location.reload();
  }
  $("sign-in").hidden = false;
  say($("refusal"), why);
  $("key").focus();
}

function signIn(key) {
  if (!/^[ -~]+$/.test(key)) return signOut(WRONG_KEY); // No header could carry it.
  sessionStorage.setItem("affinet-key", key);
  beat();
}

// A link may bring the key in its fragment, which browsers never send. It leaves the address at once.
function takeKey() {
  const given = fragment();
  if (!given.has("key")) return false;
  history.replaceState(null, "", location.pathname);
  sessionStorage.setItem("affinet-generated", given.has("generated") ? "yes" : "");
  signIn(given.get("key"));
  return true;
}

function route() {
  if (!takeKey() && started) lookUp(fragment().get("user") || null);
}

function go(id) {
  if (new URL(linkTo(id), location.href).href === location.href) route();
  else location.hash = linkTo(id);
}

$("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const key = $("key").value.trim();
  $("key").value = "";
  say($("refusal"), "");
  signIn(key);
});
$("sign-out").addEventListener("click", () => signOut(""));
$("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  go($("user").value || null);
});
for (const name of ["click", "input"]) $("workspace").addEventListener(name, () => (touched = true));
addEventListener("hashchange", route);
startMap((point) => (point.side === "user" ? go(point.id) : tryOut(point.id)));
say(
  $("first-event"),
  `curl ${new URL("v1/interactions", location.href)} \\
  -H "Authorization: Bearer YOUR_API_KEY" \\
  -d '[{"user_id": "ana", "item_id": "post-7"}]'`,
);

if (!takeKey()) {
  if (sessionStorage.getItem("affinet-key")) beat();
  else signOut(sessionStorage.getItem("affinet-refusal") ?? "");
}
sessionStorage.removeItem("affinet-refusal");
