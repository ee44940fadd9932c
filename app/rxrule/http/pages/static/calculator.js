// An answer never stands beside values that it was not calculated from: it goes at the first keystroke.
import { PATIENCE_MS, addressOf, afterPause, all, entriesOf, notice, post, showPage, showParts } from "./server.js";

let latest;

function withdrawAnswer(message = Object.assign(notice("card empty", "Calculating for these values…"), { role: null })) {
  latest = null;
  const result = document.getElementById("result");
  // Its height stays, so that the page does not jump under the reader's hand.
  result.style.minHeight = `${result.offsetHeight}px`;
  result.replaceChildren(message);
  document.getElementById("announcement").textContent = "";
}

async function calculate(form) {
  const request = (latest = {}), body = entriesOf(form);
  body.set("refresh", "true");
  const { page, failure } = await post(addressOf(form), body, PATIENCE_MS);
  if (request !== latest) return false;
  if (!page) {
    const cause = failure ?? "You may have been signed out.";
    withdrawAnswer(notice("problems", `Nothing was calculated for these values. ${cause} Press Calculate to try again.`));
  } else if (page.querySelector("[data-live]").dataset.live !== form.dataset.live) {
    // An alias has moved, so the markers and the verdict are out of date too.
    showPage(page);
  } else {
    for (const error of all(".error", form)) error.remove();
    for (const field of all("[aria-invalid]", form)) field.removeAttribute("aria-invalid");
    for (const error of all("form .error", page)) {
      const field = document.getElementById(error.parentElement.id);
      field.append(error);
      field.querySelector(":scope > :is(input, select, textarea)")?.setAttribute("aria-invalid", "true");
    }
    showParts(page, ["result", "extrapolation"]);
    document.getElementById("announcement").textContent = document.querySelector("[data-announce]")?.innerText ?? "";
  }
  return true;
}

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-live]") || document.querySelector("#result section.empty")) return;
  withdrawAnswer();
  afterPause(() => calculate(target.form));
});

document.addEventListener("submit", async (event) => {
  if (!event.target.matches("[data-live]")) return;
  event.preventDefault();
  afterPause(null);
  withdrawAnswer();
  if (await calculate(event.target)) document.getElementById("result").focus();
});
