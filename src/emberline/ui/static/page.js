// Every page works without scripts. They add live updates, the "why" drawer, tooltips, dragging to zoom and local times.

import { on } from "./dom.js";
import { go, withQuery } from "./navigation.js";

const tip = document.getElementById("tip");
let drag = null;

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
  const timeline = event.button === 0 && event.target.closest(".lane")?.closest(".timeline");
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
  drag = null;
});
document.addEventListener("pointercancel", () => (drag = null));
