// Sorting, paging, filtering, zooming and the drawer leave the page where it is. Back undoes each of them.
// What the address does not hold is in the history entry's state: the drawer, and the reader's place.

import { fetchPage, on, wantsNewTab, withLocalTimes } from "./dom.js";
import { hasEnded, refresh } from "./updates.js";
import { focusAt, focusOn, markOf, place, returnTo } from "./view.js";

const drawer = document.getElementById("drawer");
let shownQuery = location.search;
let opener = null;

const rememberPlace = () => history.replaceState({ ...history.state, place: drawer.open ? history.state?.place : place() }, "");

export async function go(url, { replace = false } = {}) {
  if (hasEnded()) return;
  history[replace ? "replaceState" : "pushState"](null, "", url);
  shownQuery = location.search;
  getSelection().isCollapsed || replace || getSelection().removeAllRanges();
  await refresh();
  const target = document.getElementById(location.hash.slice(1));
  target?.scrollIntoView();
  focusOn(target);
}

export function withQuery(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) query.set(name, value);
  return `?${query}`;
}

async function openDrawer(url) {
  const answer = (await fetchPage(url).catch(() => null))?.getElementById("why");
  if (!answer) return false;
  drawer.lastElementChild.replaceChildren(withLocalTimes(answer));
  document.getElementById("tip").hidden = true;
  if (!drawer.open) drawer.showModal();
  return true;
}

async function restore() {
  const { drawer: url, place } = history.state ?? {};
  if (!url) drawer.close();
  if (location.search !== shownQuery) {
    shownQuery = location.search;
    await refresh({ evenInUse: true });
  }
  if (place && !drawer.open) returnTo(place);
  if (url) {
    opener = place?.focus;
    await openDrawer(url);
  }
}

// Once the application has ended, a link could only swap its last page for the browser's error.
on("click", 'a[href]:not([href^="#"])', (link, event) => {
  if (!hasEnded()) return rememberPlace();
  event.preventDefault();
  event.stopImmediatePropagation();
  document.getElementById("ended").scrollIntoView();
});

on("click", 'a[href^="?"]', (link, event) => {
  if (wantsNewTab(event)) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
const filter = (input) => go(withQuery({ [input.name]: input.value }), { replace: true });
on("input", "input[data-instant]", filter);
on("submit", "form", (form, event) => {
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  if (form.method !== "get") return;
  event.preventDefault();
  history.pushState(null, "", withQuery(Object.fromEntries(new FormData(form))));
  restore();
});

on("click", "a[data-why]", async (link, event) => {
  if (wantsNewTab(event)) return;
  event.preventDefault();
  const [url, wasOpen] = [link.getAttribute("href"), drawer.open];
  if (!wasOpen) opener = markOf(link);
  if (!(await openDrawer(url))) return location.assign(url);
  history[wasOpen ? "replaceState" : "pushState"]({ ...history.state, drawer: url }, "");
});
drawer.addEventListener("click", (event) => event.target === drawer && drawer.close());
drawer.addEventListener("close", () => {
  if (history.state?.drawer && !drawer.open) history.back();
  focusAt(opener);
});

addEventListener("popstate", restore);
restore();
// What was typed before this script had arrived.
for (const input of document.querySelectorAll("input[data-instant]")) if (input.value !== input.defaultValue) filter(input);
