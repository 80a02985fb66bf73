// Keeps what was typed into a control across navigation and reloads, until the tab is closed.

/** Restores the value of `control` from the draft `key`, saves it on every input, and returns `control`. */
export function persistDraft(control, key) {
  control.dataset.draftKey = `draft ${key}`;
  control.value = sessionStorage.getItem(control.dataset.draftKey) ?? control.value;
  control.addEventListener("input", () => sessionStorage.setItem(control.dataset.draftKey, control.value));
  return control;
}

/** Sets the value of a control that `persistDraft` manages. */
export function setDraft(control, value) {
  control.value = value;
  control.dispatchEvent(new Event("input"));
}
