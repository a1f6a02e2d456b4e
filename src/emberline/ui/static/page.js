// Every page works without this file. It adds live updates, the "why" drawer, tooltips, zooming and local times.

const POLL_MS = 1000;
const WORK_SHARE = 0.2; // of the time, at most, goes on refreshing: the server shares a process with the driver
const drawer = document.getElementById("drawer");
const tip = document.getElementById("tip");
const served = new WeakMap(); // each part's HTML as the server sent it
let latestRequest = 0;
let isPressed = false;
let drag = null;

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

async function fetchPage(url, headers = {}) {
  const response = await fetch(url, { headers });
  return response.status === 204 ? null : new DOMParser().parseFromString(await response.text(), "text/html");
}

function adopt(part) {
  served.set(part, part.outerHTML);
  for (const time of part.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const date = "withDate" in time.dataset ? { dateStyle: "medium" } : {};
    time.textContent = moment.toLocaleString([], { ...date, timeStyle: "medium", hourCycle: "h23" });
    time.title = moment.toString();
  }
  return part;
}

// Live updates: only the parts that changed are replaced, and never one that is being typed in or selected.

function isInUse(part) {
  const selection = getSelection();
  const isTyping = document.activeElement.matches("input") && part.contains(document.activeElement);
  return isTyping || (!selection.isCollapsed && selection.containsNode(part, true));
}

function replacePart(old, fresh) {
  if (served.get(old) === fresh.outerHTML || isInUse(old)) return old;
  const stateful = (part) => [...part.querySelectorAll("details, .scroll")];
  const states = stateful(old).map(({ open, scrollLeft, scrollTop }) => ({ open, scrollLeft, scrollTop }));
  old.replaceWith(adopt(fresh));
  stateful(fresh).forEach((element, index) => Object.assign(element, states[index]));
  return fresh;
}

function show(page) {
  const main = document.querySelector("main");
  const parts = [...page.querySelector("main").children];
  const old = new Map([...main.children].map((part) => [part.id, part]));
  for (const [id, part] of old) if (!parts.some((fresh) => fresh.id === id)) part.remove();
  parts.forEach((fresh, index) => {
    if (old.has(fresh.id)) replacePart(old.get(fresh.id), fresh);
    else main.insertBefore(adopt(fresh), main.children[index] ?? null);
  });
  replacePart(document.getElementById("top"), page.getElementById("top"));
  document.body.dataset.version = page.body.dataset.version ?? "";
}

async function refresh({ isPoll }) {
  const request = ++latestRequest;
  try {
    const page = await fetchPage(location.href, isPoll ? { "Emberline-Version": document.body.dataset.version } : {});
    if (page && request === latestRequest && !(isPoll && isPressed)) show(page);
    document.body.classList.remove("offline");
  } catch {
    document.body.classList.add("offline");
  }
}

let navigation = Promise.resolve();

async function poll() {
  const began = performance.now();
  await navigation;
  if (document.body.dataset.version && !document.hidden) await refresh({ isPoll: true });
  setTimeout(poll, Math.max(POLL_MS, (performance.now() - began) / WORK_SHARE));
}

// Sorting, paging, filtering and zooming change only the query, so the page stays where it is.

async function go(url, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", url);
  getSelection().isCollapsed || getSelection().removeAllRanges();
  await (navigation = refresh({ isPoll: false }));
  if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

function withQuery(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) query.set(name, value);
  return `?${query}`;
}

const wantsNewTab = (event) => event.ctrlKey || event.metaKey || event.shiftKey;

on("click", 'a[href^="?"]', (link, event) => {
  if (wantsNewTab(event)) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
on("input", "input[data-instant]", (input) => go(withQuery({ [input.name]: input.value }), { replace: true }));
on("submit", "form[data-confirm]", (form, event) => confirm(form.dataset.confirm) || event.preventDefault());
addEventListener("popstate", () => refresh({ isPoll: false }));

on("click", "a[data-why]", async (link, event) => {
  if (wantsNewTab(event)) return;
  event.preventDefault();
  const url = link.getAttribute("href");
  const answer = (await fetchPage(url).catch(() => null))?.getElementById("why");
  if (!answer) return location.assign(url);
  drawer.lastElementChild.replaceChildren(adopt(answer));
  tip.hidden = true;
  if (!drawer.open) drawer.showModal();
});
drawer.addEventListener("click", (event) => event.target === drawer && drawer.close());

on("click", "#theme", () => {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("emberline-theme", root.dataset.theme);
});

// Tooltips, and dragging over a timeline to zoom.

function dragged(event) {
  const box = drag.grid.getBoundingClientRect();
  const share = (x) => Math.min(1, Math.max(0, (x - box.left) / box.width));
  const [start, end] = [share(drag.x), share(event.clientX)].sort((a, b) => a - b);
  return (end - start) * box.width > 6 ? [start, end] : null;
}

document.addEventListener("pointerdown", (event) => {
  isPressed = event.button === 0;
  const timeline = isPressed && event.target.closest(".lane")?.closest(".timeline");
  drag = timeline ? { grid: timeline.querySelector(".grid"), x: event.clientX } : null;
});
on("dragstart", ".timeline", (_, event) => event.preventDefault());

document.addEventListener("pointermove", (event) => {
  const range = drag && dragged(event);
  if (range) {
    const selection = drag.grid.querySelector(".selection");
    selection.setAttribute("x", `${range[0] * 100}%`);
    selection.setAttribute("width", `${(range[1] - range[0]) * 100}%`);
  }
  const text = event.target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text || Boolean(range);
  if (tip.hidden) return;
  tip.textContent = text;
  tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${event.clientY - tip.offsetHeight - 10}px`;
});

document.addEventListener("pointerup", (event) => {
  const range = drag && dragged(event);
  if (range) {
    const [from, to] = range.map((share) => Number(drag.grid.dataset.from) + share * Number(drag.grid.dataset.length));
    const swallow = (click) => (click.preventDefault(), click.stopPropagation()); // a drag within one bar also clicks it
    addEventListener("click", swallow, true);
    setTimeout(() => removeEventListener("click", swallow, true));
    go(withQuery({ from: from.toFixed(6), to: to.toFixed(6) }));
  }
  [isPressed, drag] = [false, null];
});
document.addEventListener("pointercancel", () => ([isPressed, drag] = [false, null]));

document.querySelectorAll("#top, main > *").forEach(adopt);
setTimeout(poll, POLL_MS);
