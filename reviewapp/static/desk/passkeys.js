// Asks the browser for a passkey as a form is sent. An input marked data-passkey has the request, and gets the answer.
"use strict";

async function answerTo({ statement, options }) {
  if (!statement) {
    const publicKey = PublicKeyCredential.parseCreationOptionsFromJSON(options);
    return (await navigator.credentials.create({ publicKey })).toJSON();
  }
  const publicKey = PublicKeyCredential.parseRequestOptionsFromJSON(options);
  return { statement, credential: (await navigator.credentials.get({ publicKey })).toJSON() };
}

function whyNot(error, site) {
  if (error.name === "InvalidStateError") return "This device already has one of your passkeys.";
  if (error.name === "NotAllowedError") return "The passkey was not given, so nothing was sent. Press again to retry.";
  if (location.origin !== site) return `Passkeys work only at ${site}. Open the desk there.`;
  return "This browser cannot use passkeys. Update it, or try another.";
}

// On the document, so that a form's own guards have had their say.
document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  const input = form.querySelector("[data-passkey]");
  if (!input || event.defaultPrevented) return;
  input.value = "";
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const box = input.closest(".passkey");
  if (!action.includes(input.dataset.when) || box.querySelector("[type=checkbox]")?.checked === false) return;
  event.preventDefault();
  const notice = box.querySelector("[role=alert]");
  notice.hidden = true;
  try {
    input.value = JSON.stringify(await answerTo(JSON.parse(input.dataset.passkey)));
  } catch (error) {
    Object.assign(notice, { hidden: false, textContent: whyNot(error, input.dataset.site) });
    return;
  }
  // Not a second press, which the guard against double clicks would hold back.
  if (submitter?.name) form.append(Object.assign(document.createElement("input"), { type: "hidden", name: submitter.name, value: submitter.value }));
  form.setAttribute("action", action);
  HTMLFormElement.prototype.submit.call(form);
});
