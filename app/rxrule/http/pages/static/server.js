// Asking the server for a page without leaving this one, so that a failure costs nothing that was typed.

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// How long to wait for an answer that should come at once.
export const PATIENCE_MS = 10_000;

// Not `form.action`, which a field named "action" would hide.
export const addressOf = (form) => new URL(form.getAttribute("action") ?? "", location.href).href;

export function entriesOf(form) {
  const data = new FormData(form);
  return form.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
}

// Returns `{ page }`, `{ movedTo }`, or `{ failure }` with the cause in words.
export async function post(address, body, patience) {
  try {
    const answer = await fetch(address, { method: "POST", body, signal: patience && AbortSignal.timeout(patience) });
    if (answer.redirected) return { movedTo: answer.url };
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const problem = page.querySelector("[data-problem] p");
    if (problem) return { failure: problem.textContent };
    // Anything but our own page comes from a proxy.
    if (!page.querySelector("main#main")) {
      return { failure: answer.status === 413 ? "The file is too large." : `The service did not answer (error ${answer.status}).` };
    }
    for (const fallback of all("noscript", page)) fallback.remove();
    return { page };
  } catch {
    return { failure: "The service did not answer." };
  }
}

export function notice(className, textContent) {
  return Object.assign(document.createElement("p"), { className, textContent, role: "alert" });
}

// `data-when="a=x b=y|z"` shows an element only while all of those hold; `data-unless` hides it then.
export function showWhatApplies() {
  for (const element of all("[data-when], [data-unless]")) {
    const fields = element.closest("form").elements;
    const holds = (conditions) => conditions.split(" ").every((condition) => {
      const [name, values] = condition.split("=");
      return values.split("|").includes(fields.namedItem(name).value);
    });
    const { when, unless } = element.dataset;
    element.hidden = !element.querySelector(".error") && (when ? !holds(when) : holds(unless));
  }
  for (const button of all("[data-print]")) button.hidden = false;
}

export function showPage(page) {
  document.title = page.title;
  document.querySelector("main").replaceWith(page.querySelector("main"));
  showWhatApplies();
  document.querySelector("[autofocus]")?.focus();
}

export function showParts(page, ids) {
  const focused = document.activeElement.id;
  for (const id of ids) {
    const fresh = page.getElementById(id);
    if (fresh) document.getElementById(id).replaceWith(fresh);
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  showWhatApplies();
}

// What was typed is kept with this entry of the tab's history, for Back and Reload. It is in no address.
export function remember() {
  const form = document.querySelector("[data-remember]");
  if (form) history.replaceState({ address: addressOf(form), entries: [...entriesOf(form)] }, "");
}

let pause;
export function afterPause(action) {
  clearTimeout(pause);
  if (action) pause = setTimeout(action, 350);
}
