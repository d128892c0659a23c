// While a review page is in view, it asks who else is looking and what has happened, which also keeps its claim.
"use strict";

{
  const company = document.getElementById("company");
  const changed = document.getElementById("changed");
  const { news, page } = company.dataset;
  let { version } = company.dataset;
  let asking;

  const isTouched = (field) =>
    field.matches("select")
      ? field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected))
      : field.value !== field.defaultValue || field.checked !== field.defaultChecked;

  // A redirect means that the login has ended.
  async function get(url) {
    const answer = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(20000) });
    if (!answer.ok) throw new Error(answer.statusText);
    return answer;
  }

  const isInUse = (part) =>
    [...part.querySelectorAll("input:not([type=hidden]), select, textarea")].some(
      (it) => it === document.activeElement || isTouched(it) || (it.matches("textarea, [type=text]") && it.value),
    );

  // Returns whether the whole page is now up to date. A part stays as it is once anything is typed in it.
  async function bringUpToDate() {
    const fresh = new DOMParser().parseFromString(await (await get(page)).text(), "text/html");
    const parts = ["heading", "reading", "choices"].map((id) => document.getElementById(id));
    const free = parts.filter((part) => !isInUse(part));
    for (const part of free) part.replaceChildren(...fresh.getElementById(part.id).childNodes);
    pause();
    return free.length === parts.length;
  }

  async function ask() {
    if (asking || document.hidden) return;
    asking = true;
    try {
      const now = await (await get(`${news}?version=${version}`)).json();
      if (company.textContent !== now.company) company.textContent = now.company;
      // What waits for a decision is never swapped while someone reads it: they are told, and choose.
      if (now.words && !(page && (await bringUpToDate()))) {
        changed.hidden = false;
        changed.querySelector("p").textContent = now.words;
      }
      version = now.version;
    } catch {
      // The next try may get through, and a press is checked by the server whatever this page knows.
    } finally {
      asking = false;
    }
  }

  setInterval(ask, 4000);
  document.addEventListener("visibilitychange", ask);
}
