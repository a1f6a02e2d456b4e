// Keeps the page up to date, and says so whenever it cannot.

import { fetchPage, localTime } from "./dom.js";
import { show } from "./view.js";

const POLL_MS = 1000;
const LONGEST_PAUSE_MS = 10_000;
const STALE_MS = 3000;
const FIRST_PATIENCE_MS = 6000; // doubled at each timeout, so that a page which is always slow still arrives
const WORK_SHARE = 0.2; // of the time, at most, goes on refreshing: the server shares a process with the driver

const state = document.body.dataset; // `version`, `application` and `stale`
const notice = document.getElementById("stale");
let request = null; // the AbortController of the refresh under way
let watch = null; // and of the request that waits for the application's end
let isOutOfStep = false; // with the address, or with the version
let isPressed = false;
let confirmed = new Date();
let patienceMs = FIRST_PATIENCE_MS;

export const hasEnded = () => state.application === "ended";

function setStale(kind) {
  notice.hidden = !kind;
  if (!kind) return delete state.stale;
  const gone = state.application ? "does not answer, so the application may have ended" : "does not answer";
  const why = `The server ${kind === "slow" ? "is slow to answer" : gone}.`;
  if (state.stale !== kind) notice.textContent = `This page is stale: it is from ${localTime(confirmed)}. ${why} Trying again.`;
  state.stale = kind;
}

function take(page, options) {
  isOutOfStep = !show(page, options) && "version" in page.body.dataset;
  state.version = page.body.dataset.version ?? "";
  if (page.body.dataset.application) state.application = page.body.dataset.application;
}

// A later call cancels an earlier one.
export async function refresh({ isPoll = false, evenInUse = false } = {}) {
  if (hasEnded()) return;
  request?.abort();
  const own = (request = new AbortController());
  if (!isPoll) {
    isOutOfStep = true;
    watchForEnd();
  }
  const slow = setTimeout(setStale, STALE_MS, "slow");
  try {
    const signal = AbortSignal.any([own.signal, AbortSignal.timeout(patienceMs)]);
    const page = await fetchPage(location.href, { signal, headers: isOutOfStep ? {} : { "Emberline-Version": state.version } });
    if (own.signal.aborted) return;
    if (page && !(isPoll && isPressed)) take(page, { evenInUse });
    confirmed = new Date();
    setStale(null);
  } catch (error) {
    if (own.signal.aborted) return;
    if (error.name === "TimeoutError") patienceMs *= 2;
    setStale(error.name === "TimeoutError" ? "slow" : "offline");
  } finally {
    clearTimeout(slow);
    if (request === own) request = null;
  }
}

// The server answers this with the page's final state, on its way out. It reaches a hidden tab too, which does not poll.
async function watchForEnd() {
  watch?.abort();
  if (state.application !== "live" || !state.version) return;
  const own = (watch = new AbortController());
  const page = await fetchPage(location.href, { signal: own.signal, headers: { "Emberline-Await-End": "1" } }).catch(() => null);
  if (watch === own) watch = null;
  if (!page || own.signal.aborted) return;
  request?.abort();
  take(page, { evenInUse: true });
  setStale(null);
}

// The pause follows the quicker of the last two refreshes, so that one slow answer does not hold up the next.
async function poll(lastMs = 0) {
  const began = performance.now();
  if ((state.version || isOutOfStep) && !document.hidden && !request) {
    if (!watch) watchForEnd();
    await refresh({ isPoll: true });
  }
  const tookMs = performance.now() - began;
  const pauseMs = state.stale ? 0 : Math.min(LONGEST_PAUSE_MS, Math.min(tookMs, lastMs) / WORK_SHARE);
  setTimeout(poll, Math.max(POLL_MS, pauseMs), tookMs);
}

// A row that moves between press and release would swallow the click.
document.addEventListener("pointerdown", (event) => (isPressed = event.button === 0));
for (const type of ["pointerup", "pointercancel"]) document.addEventListener(type, () => (isPressed = false));
addEventListener("pagehide", () => watch?.abort());

watchForEnd();
setTimeout(poll, POLL_MS);
