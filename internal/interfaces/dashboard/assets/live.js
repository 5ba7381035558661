// Keeps a page up to date by fetching it again, and changing only what differs.
// So focus, scrolling and open details stay as they are.
"use strict";

const interval = 2000;
const toggle = document.getElementById("live");
const changes = Object.assign(document.createElement("button"), {
  id: "changes", className: "button primary", textContent: "Show what has changed", hidden: true,
});
let paused = false;
let touching = matchMedia("(pointer: coarse)").matches;
let withheld = null; // the latest page, if showing it would have moved something

function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);

  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);

  const children = [...old.childNodes];
  const wanted = [...fresh.childNodes];
  wanted.forEach((child, i) => (children[i] ? morph(children[i], child) : old.append(child)));
  children.slice(wanted.length).forEach((child) => child.remove());
}

// Rows must not move under someone who is about to pick one, or is copying text.
function inUse() {
  const pointing = matchMedia("(hover: hover)").matches && document.querySelector(":is(.rows, .cause, .attention li):hover");
  return pointing || document.querySelector(".rows :focus-visible") || !getSelection().isCollapsed;
}

// Lists what can be tapped on a page, in order. A form's token is left out, since each fetch has a new one.
function tapTargets(page) {
  return [...page.querySelectorAll("#main :is(a, button, section, li, tr)")].map((node) => `${node.nodeName} ${node.id} ${node.getAttribute("href")}`);
}

// A finger gives no warning before it lands, so on a touch screen an update may only change text or add to the end.
function wouldMove(fresh) {
  const wanted = tapTargets(fresh);
  return tapTargets(document).some((target, i) => target !== wanted[i]);
}

function withhold(fresh) {
  withheld = fresh;
  changes.hidden = false;
  return "Held";
}

function apply(fresh) {
  for (const id of ["nav", "main"]) morph(document.getElementById(id), fresh.getElementById(id));
  withheld = null;
  changes.hidden = true;
  return "Live";
}

async function refresh() {
  if (paused) return "Paused";
  if (document.hidden || inUse()) return "Held";
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(5 * interval) });
  if (reply.status === 401 || reply.redirected) location.reload();
  if (!reply.ok) return "Offline";
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (paused) return "Paused";
  if (inUse()) return "Held";
  return touching && wouldMove(fresh) ? withhold(fresh) : apply(fresh);
}

function show(state) {
  toggle.textContent = toggle.dataset.state = state;
}

function keepLive() {
  setTimeout(() => refresh().catch(() => "Offline").then(show).then(keepLive), interval);
}

if (toggle) {
  toggle.hidden = false;
  toggle.addEventListener("click", () => show((paused = !paused) ? "Paused" : "Live"));
  changes.addEventListener("click", () => show(apply(withheld)));
  document.body.append(changes);
  addEventListener("pointerdown", (event) => (touching = event.pointerType !== "mouse"));
  show("Live");
  keepLive();
}

document.querySelector(".marked")?.scrollIntoView({ block: "nearest" });

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.closest("input, textarea")) return;
  event.preventDefault();
  search.focus();
  search.select();
});

// Back may restore a page from memory. A form that has been sent is fetched again, so that it shows its result.
let isSent = false;
addEventListener("submit", (event) => (isSent ||= event.target.method === "post"));
addEventListener("pageshow", (event) => event.persisted && isSent && location.replace(location.href.split("#")[0]));
