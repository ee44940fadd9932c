// Sending forms, and keeping the choices that depend on a column in step with it.
import {
  PATIENCE_MS, addressOf, afterPause, all, entriesOf, notice, post, remember, showPage, showParts, showWhatApplies,
} from "./server.js";

// The ids of the parts of the form that are out of date.
const awaited = new Set();
let latest;

async function refresh(form, ids) {
  for (const id of ids) awaited.add(id);
  const request = (latest = {}), body = entriesOf(form);
  body.set("refresh", "true");
  const { page, failure = "" } = await post(addressOf(form), body, PATIENCE_MS);
  if (request !== latest) return;
  if (!page) return offerRetry(form, failure);
  // The answer knows nothing of what was typed while it was on its way.
  body.delete("refresh");
  if (String(body) !== String(entriesOf(form))) return refresh(form, []);
  showParts(page, awaited);
  awaited.clear();
  remember();
}

function offerRetry(form, failure) {
  for (const part of [...awaited].map((id) => document.getElementById(id))) {
    if (!part || part.matches("p, #field-amounts")) continue;
    const message = notice("problem", `The choices could not be brought up to date. ${failure} `);
    const retry = Object.assign(document.createElement("button"), { type: "button", textContent: "Try again" });
    retry.addEventListener("click", () => refresh(form, []));
    message.append(retry);
    for (const old of all(":scope > .problem, .waiting", part)) old.remove();
    part.append(message);
  }
}

// Another column's values must not be left to be ticked. A part that holds the menu itself loses only that menu's.
function withdrawChoices(menu, ids) {
  for (const part of ids.map((id) => document.getElementById(id)).filter(Boolean)) {
    if (part.contains(menu)) menu.closest(".condition, .described").querySelector(":scope > :is([role=group], .field)")?.remove();
    else if (part.matches("fieldset")) {
      for (const old of all(".pills, input[type=text], .waiting, .problem", part)) old.remove();
      part.querySelector("legend").after(Object.assign(notice("waiting", "Fetching its values…"), { role: null }));
    } else part.replaceChildren();
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.type === "search") afterPause(() => refresh(target.form, [target.dataset.refreshes]));
});

document.addEventListener("change", ({ target }) => {
  if (!target.form || target.form.matches("[data-live]")) return;
  target.closest(".field")?.querySelector(":scope > .error")?.remove();
  // Whether one outcome is bad says nothing of another.
  if (target.name === "outcome") for (const direction of all("[name=outcome_is]")) direction.checked = false;
  showWhatApplies();
  if (target.dataset.refreshes && target.type !== "search") {
    const ids = target.dataset.refreshes.split(" ");
    withdrawChoices(target, ids);
    refresh(target.form, ids);
  }
});

document.addEventListener("keydown", (event) => {
  // Enter in a search or a list of suggestions picks a name, and should not start a fit.
  if (event.key === "Enter" && event.target.matches("input[data-refreshes]")) event.preventDefault();
});

export function setBusy(form, busy) {
  form.ariaBusy = busy;
  form.querySelector(".actions [role=status]")?.replaceChildren(busy ? form.dataset.busy : "");
  form.querySelector(".actions button")?.toggleAttribute("disabled", busy);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-busy]")) return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  afterPause(null);
  remember();
  setBusy(form, true);
  form.querySelector(":scope > .problems")?.remove();
  const { page, movedTo, failure } = await post(addressOf(form), entriesOf(form));
  if (movedTo) return location.assign(movedTo);
  if (failure) {
    setBusy(form, false);
    return form.append(notice("problems", `${failure} What you entered is kept.`));
  }
  latest = null;
  awaited.clear();
  if (page.querySelector("[data-result]")) {
    history.pushState({ ...history.state, result: true }, "");
    scrollTo(0, 0);
  }
  showPage(page);
  remember();
});

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    const zone = event.target.closest?.("[data-drop]");
    if (!zone) return;
    event.preventDefault();
    zone.classList.toggle("over", type === "dragover");
    if (type !== "drop") return;
    const input = zone.querySelector("input");
    input.files = event.dataTransfer.files;
    input.form.requestSubmit();
  });
}
