// Moves what the card "What you typed" holds back into its form. Whatever has no place there stays on the card.
"use strict";

{
  const card = document.getElementById("typed");
  const wasSentTo = (address) => new URL(address ?? "", location).pathname.replace(/^\/admin\/in\/[^/]+/, "/admin") === card.dataset.action;
  const addressesOf = (form) => [form.getAttribute("action"), ...[...form.querySelectorAll("[formaction]")].map((it) => it.formAction)];
  const forms = [...document.querySelectorAll("form[method=post]")].filter((form) => addressesOf(form).some(wasSentTo));
  const copies = [...card.querySelectorAll("[data-name]")];
  const wasSent = (field) => copies.some((copy) => copy.dataset.name === field.name && copy.value === field.value);

  // Where several forms share an address, their hidden fields tell them apart.
  const likeness = (form) => [...form.querySelectorAll("[type=hidden]")].filter(wasSent).length;
  const fields = [...(forms.sort((a, b) => likeness(b) - likeness(a))[0]?.elements ?? [])];

  const putBack = (field, value) => {
    if (field.matches("[type=hidden], button")) return field.value === value; // the page's own, and never changed
    if (field.matches("[type=checkbox], [type=radio]")) return field.value === value && (field.checked = true);
    if (field.matches("select")) return [...field.options].some((it) => it.value === value && (it.selected = true));
    field.value = value;
    return true;
  };

  const state = (field) => (field.matches("[type=checkbox], [type=radio]") ? field.checked : field.value);
  const before = fields.map(state);
  for (const box of fields.filter((field) => field.type === "checkbox")) box.checked = false;
  for (const copy of copies) {
    const field = fields.find((it) => it.name === copy.dataset.name && putBack(it, copy.value));
    if (field) copy.parentElement.remove();
  }
  fields.filter((field, index) => state(field) !== before[index]).forEach((field) => reveal(field));
  if (card.children.length === 1) card.remove();
}
