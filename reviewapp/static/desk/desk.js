// Keyboard shortcuts and menus. Every page works without this file, and no single key decides anything.
"use strict";

function reveal(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

function stepThroughRows(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(document.activeElement) + by))]?.focus();
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(except);
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, textarea, select");
  if (event.key === "Escape") {
    closeMenus(null);
    event.target.blur();
  } else if (event.key === "Enter" && (typing && (event.ctrlKey || event.metaKey) || event.target.matches("[data-form] input"))) {
    event.preventDefault();
    event.target.closest("[data-form], form")?.querySelector("button")?.click();
  } else if (!typing && !event.ctrlKey && !event.metaKey && !event.altKey) {
    const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
    if (target) {
      event.preventDefault();
      reveal(target);
      if (target.matches("a")) target.click();
      else (target.matches("form, [data-form]") ? target.querySelector(":required, .primary, button") : target).focus();
    } else if (event.key === "j" || event.key === "k") {
      stepThroughRows(event.key === "j" ? 1 : -1);
    }
  }
});

document.addEventListener("click", (event) => {
  closeMenus(event.target);
  const link = event.target.closest('a[href^="#"]');
  const target = link && document.getElementById(link.hash.slice(1));
  if (target) reveal(target);
});

// A form marked data-live is sent as one types, and the element that it names is replaced from the answer.
for (const form of document.querySelectorAll("form[data-live]")) {
  let timer, latest;
  const refresh = async () => {
    const asked = (latest = fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) }));
    const page = new DOMParser().parseFromString(await (await asked).text(), "text/html");
    const fresh = page.getElementById(form.dataset.live)?.childNodes ?? ["That could not be checked."];
    if (asked === latest) document.getElementById(form.dataset.live).replaceChildren(...fresh);
  };
  for (const name of ["input", "reset", "submit"]) {
    form.addEventListener(name, (event) => {
      if (name === "submit") event.preventDefault();
      clearTimeout(timer);
      timer = setTimeout(refresh, 250);
    });
  }
}

// The server counts no press on a page that has only just been drawn. Only the browser knows when a slow page really
// appeared, or a tab came to the front, so it waits as long again from then, and after each press.
const stamps = [...document.querySelectorAll("[data-wait-ms]")];
let pauseTimer, paused, sending;

function pause() {
  const guarded = stamps.flatMap((stamp) => [...stamp.form.querySelectorAll("button")]);
  clearTimeout(pauseTimer);
  paused = true;
  for (const button of guarded) button.setAttribute("aria-disabled", "true");
  pauseTimer = setTimeout(() => {
    paused = sending = false;
    for (const button of guarded) button.removeAttribute("aria-disabled");
  }, Number(stamps[0]?.dataset.waitMs));
}

function warn(form, textContent) {
  document.getElementById("not-counted")?.remove();
  const notice = Object.assign(document.createElement("p"), { id: "not-counted", className: "notice warning", role: "alert", textContent });
  // Below the buttons, so that none moves under the pointer.
  (form.closest("table") ?? form).after(notice);
}

// The review page's forms are parts of one HTML form, marked data-form. A button checks only the fields of its own part.
document.addEventListener("click", (event) => {
  const fields = event.target.closest("button")?.closest("[data-form]")?.querySelectorAll("input, select, textarea");
  if (fields && ![...fields].every((field) => field.reportValidity())) event.preventDefault();
});

for (const { form } of stamps) {
  form.addEventListener("submit", (event) => {
    if (paused) {
      event.preventDefault();
      if (!sending) warn(event.submitter?.closest("[data-form]") ?? form, "That press did not count: it came as the page appeared, as in a double click. Read the page, then press.");
    } else {
      sending = true;
    }
    pause();
  });
}
pause();
document.addEventListener("visibilitychange", pause);
