// Conveniences only: every page works without scripts, and every decision is the server's.
import "./calculator.js";
import { setBusy } from "./forms.js";
import { PATIENCE_MS, all, notice, post, remember, showPage, showWhatApplies } from "./server.js";

// After Back or Reload the server draws the page again from what was last typed, so no old answer can come back.
async function restore() {
  const kept = history.state, main = document.querySelector("main");
  if (!kept?.entries) return;
  const body = new URLSearchParams(kept.entries);
  if (!kept.result) body.set("refresh", "true");
  main.inert = true;
  const { page, failure = "" } = await post(kept.address, body, kept.result ? undefined : PATIENCE_MS);
  main.inert = false;
  if (page) showPage(page);
  else main.prepend(notice("problems", `What you entered could not be brought back. ${failure} Reload to try again.`));
}

for (const type of ["input", "change"]) document.addEventListener(type, remember);

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-print]")) print();
  if (target.matches("[data-forget]")) history.replaceState(null, "");
});

// Only between a form and its result, which share an address. A link within the page changes nothing.
addEventListener("popstate", ({ state }) => {
  if (!state) remember();
  else if (Boolean(state.result) !== Boolean(document.querySelector("[data-result]"))) restore();
});

addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const form of all("form[data-busy]")) setBusy(form, false);
  restore();
});

// The API answers as soon as the fit ends. Until then the page itself has the words for how it stands.
async function watch(panel) {
  const standing = document.getElementById("standing");
  for (;;) {
    try {
      const answer = await fetch(`${panel.dataset.watch}?wait=2`);
      if (answer.status >= 500) throw new Error("The service is away");
      if (!["queued", "running"].includes((await answer.json()).status)) return location.reload();
      const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
      if (!page.getElementById("standing")) continue;
      document.getElementById("progress").value = page.getElementById("progress").value;
      standing.textContent = page.getElementById("standing").textContent;
    } catch {
      standing.textContent = "Waiting for the service to answer";
      await new Promise((resume) => setTimeout(resume, 3000));
    }
  }
}

all("[data-watch]").forEach(watch);
showWhatApplies();
restore();
