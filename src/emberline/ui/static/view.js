// Shows a newer version of the page without losing the reader's place: the focus, what is unfolded, what is scrolled.
// A page is made of parts, each with an id. Only those that changed are touched.

import { withLocalTimes } from "./dom.js";

const PARTS = "#top, main > *";
const served = new WeakMap(); // each part's HTML as the server sent it

const controlsOf = (part) => [...part.querySelectorAll("a, button, input, summary, pre, .scroll")];
const foldsOf = (part) => [...part.querySelectorAll("details, pre, .scroll")];

// A link within the page changes its address with every sort or zoom, so it is known by its text.
function nameOf(control) {
  const href = control.getAttribute("href");
  if (href && !href.startsWith("?")) return href;
  return control.matches("a, button") ? control.textContent.replace(/ [\d,]+$/, "") : control.localName;
}

// Says where an element is in a way that outlasts it.
export function markOf(element) {
  const part = element?.closest?.(PARTS);
  if (!part) return null;
  const name = nameOf(element);
  return { part: part.id, name, index: controlsOf(part).filter((one) => nameOf(one) === name).indexOf(element) };
}

export function focusOn(element) {
  if (element && element.tabIndex < 0) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
}

// If the element has gone, Tab goes on from the part that it was in.
export function focusAt(mark) {
  const part = mark && document.getElementById(mark.part);
  if (part) focusOn(controlsOf(part).filter((one) => nameOf(one) === mark.name)[mark.index] ?? part);
}

const folds = (part) => foldsOf(part).map(({ open, scrollLeft, scrollTop }) => ({ open, scrollLeft, scrollTop }));
const setFolds = (part, states = []) => foldsOf(part).forEach((one, index) => Object.assign(one, states[index]));

export function place() {
  const parts = [...document.querySelectorAll(PARTS)];
  return { focus: markOf(document.activeElement), folds: Object.fromEntries(parts.map((one) => [one.id, folds(one)])) };
}

export function returnTo(place) {
  for (const part of document.querySelectorAll(PARTS)) setFolds(part, place.folds[part.id]);
  focusAt(place.focus);
}

function adopt(part) {
  served.set(part, part.outerHTML);
  return withLocalTimes(part);
}

function isInUse(part) {
  const selection = getSelection();
  const isTyping = document.activeElement.matches("input") && part.contains(document.activeElement);
  return isTyping || (!selection.isCollapsed && selection.containsNode(part, true));
}

const isSame = (old, fresh) => old.nodeName === fresh.nodeName && (old.localName !== "a" || nameOf(old) === nameOf(fresh));

// Edits in place, so that what the pointer is on or a screen reader is reading does not vanish each second.
function patch(old, fresh) {
  if (!isSame(old, fresh)) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return old.data === fresh.data || (old.data = fresh.data);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value !== null) old.setAttribute(name, value);
    else if (name !== "tabindex" || old.localName === "a") old.removeAttribute(name);
  }
  if (old.localName === "input") old.value = fresh.value;
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (index < olds.length ? patch(olds[index], child) : old.append(child)));
  for (const child of olds.slice(freshes.length)) child.remove();
}

function updatePart(old, fresh, evenInUse) {
  if (served.get(old) === fresh.outerHTML && !evenInUse) return true;
  if (!evenInUse && isInUse(old)) return false;
  const focus = old.contains(document.activeElement) && markOf(document.activeElement);
  served.set(old, fresh.outerHTML);
  patch(old, withLocalTimes(fresh));
  if (focus && nameOf(document.activeElement) !== focus.name) focusAt(focus);
  return true;
}

// False if a part was left as it is, because it is being typed in or selected.
export function show(page, { evenInUse = false } = {}) {
  const main = document.querySelector("main");
  const parts = [...page.querySelector("main").children];
  const old = new Map([...main.children].map((part) => [part.id, part]));
  for (const [id, part] of old) if (!parts.some((fresh) => fresh.id === id)) part.remove();
  let isWhole = updatePart(document.getElementById("top"), page.getElementById("top"), evenInUse);
  parts.forEach((fresh, index) => {
    if (old.has(fresh.id)) isWhole = updatePart(old.get(fresh.id), fresh, evenInUse) && isWhole;
    else main.insertBefore(adopt(fresh), main.children[index] ?? null);
  });
  return isWhole;
}

document.querySelectorAll(PARTS).forEach(adopt);
