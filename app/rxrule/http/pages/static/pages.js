// Conveniences only: every page works without this file, and every decision is the server's.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// `data-when="a=x b=y|z"` shows an element only while all of those hold; `data-unless` hides it then.
function showWhatApplies() {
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

// Ask the server for the page as the form now stands, and take the parts with these ids from it.
// `failed` is called if no answer comes and nothing newer has been asked.
const awaited = new Set();
let latest;
async function refresh(form, ids, failed = () => {}) {
  for (const id of ids) awaited.add(id);
  const body = new URLSearchParams(new FormData(form));
  body.set("refresh", "true");
  const request = (latest = {});
  const text = await fetch(form.action, { method: "POST", body }).then((answer) => answer.text()).catch(() => null);
  if (request !== latest) return null;
  if (text === null) return failed();
  const page = new DOMParser().parseFromString(text, "text/html");
  for (const fallback of all("noscript", page)) fallback.remove();
  const focused = document.activeElement.id;
  for (const id of awaited) {
    const fresh = page.getElementById(id);
    if (fresh) document.getElementById(id).replaceWith(fresh);
  }
  awaited.clear();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  showWhatApplies();
  return page;
}

let pause;
function refreshAfterPause(action) {
  clearTimeout(pause);
  pause = setTimeout(action, 350);
}

function clearAnswer() {
  const notice = Object.assign(document.createElement("p"), {
    className: "problems",
    textContent: "Nothing was calculated for these values: the service did not answer. Press Calculate to try again.",
  });
  const result = document.getElementById("result");
  result.replaceChildren(notice);
  result.classList.remove("stale");
  document.getElementById("announcement").textContent = notice.textContent;
}

async function recalculate(form) {
  const page = await refresh(form, ["result", "extrapolation"], clearAnswer);
  if (!page) return;
  // An alias has moved, or the model is gone: the verdict and the rest of the page are out of date too.
  if (page.querySelector("[data-live]")?.dataset.live !== form.dataset.live) return form.requestSubmit();
  for (const error of all(".error", form)) error.remove();
  for (const field of all("[aria-invalid]", form)) field.removeAttribute("aria-invalid");
  for (const error of all("form .error", page)) document.getElementById(error.parentElement.id).append(error);
  document.getElementById("announcement").textContent = document.querySelector("[data-announce]")?.innerText ?? "";
}

document.addEventListener("input", ({ target }) => {
  if (target.type === "search") refreshAfterPause(() => refresh(target.form, [target.dataset.refreshes]));
  // An answer must never stand beside values that it was not calculated from.
  if (target.form?.matches("[data-live]") && !document.querySelector("#result .empty")) {
    latest = null;
    document.getElementById("result").classList.add("stale");
    refreshAfterPause(() => recalculate(target.form));
  }
});

document.addEventListener("submit", () => clearTimeout(pause));

document.addEventListener("change", ({ target }) => {
  if (!target.form.matches("[data-live]")) target.closest(".field")?.querySelector(":scope > .error")?.remove();
  showWhatApplies();
  if (target.dataset.refreshes && target.type !== "search") refresh(target.form, target.dataset.refreshes.split(" "));
});

document.addEventListener("keydown", (event) => {
  // Enter in a search or a list of suggestions picks a name, and should not start a fit.
  if (event.key === "Enter" && event.target.matches("input[data-refreshes]")) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-print]")) print();
});

function setBusy(form, busy) {
  form.ariaBusy = busy;
  form.querySelector(".actions [role=status]").textContent = busy ? form.dataset.busy : "";
  form.querySelector(".actions button").disabled = busy;
}
for (const form of all("form[data-busy]")) {
  form.addEventListener("submit", () => setBusy(form, true));
}
addEventListener("pageshow", () => {
  for (const form of all("form[data-busy]")) setBusy(form, false);
  showWhatApplies();
});

for (const zone of all("[data-drop]")) {
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const input = zone.querySelector("input");
    input.files = event.dataTransfer.files;
    input.form.requestSubmit();
  });
}

async function watch(panel) {
  for (;;) {
    const answer = await fetch(`${panel.dataset.watch}?wait=1`).catch(() => null);
    if (!answer || answer.status >= 500) {
      panel.querySelector("[role=status]").textContent = "Waiting for the service to answer";
      await new Promise((resume) => setTimeout(resume, 3000));
      continue;
    }
    const { status, progress } = await answer.json();
    if (status !== "queued" && status !== "running") return location.reload();
    panel.querySelector("progress").value = progress;
    panel.querySelector("[role=status]").textContent =
      status === "queued" ? "Waiting for a worker" : `${Math.floor(100 * progress)}% done`;
  }
}
all("[data-watch]").forEach(watch);
showWhatApplies();
