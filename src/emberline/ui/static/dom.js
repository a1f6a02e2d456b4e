// Helpers that the other scripts share.

export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

export const wantsNewTab = (event) => event.ctrlKey || event.metaKey || event.shiftKey;

// Null for an empty answer. Without "no-store", a browser makes one request wait for another of the same address.
export async function fetchPage(url, options = {}) {
  const response = await fetch(url, { cache: "no-store", ...options });
  if (response.status === 204) return null;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.querySelector("main")) throw new Error(`status ${response.status}`);
  return page;
}

export function localTime(moment, options = {}) {
  return moment.toLocaleString([], { ...options, timeStyle: "medium", hourCycle: "h23" });
}

export function withLocalTimes(part) {
  for (const time of part.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.textContent = localTime(moment, "withDate" in time.dataset ? { dateStyle: "medium" } : {});
    time.title = moment.toString();
  }
  return part;
}
