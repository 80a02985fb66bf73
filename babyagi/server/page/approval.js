// The forms that allow or refuse a run's actions.

import { postJson, sleep } from "./api.js";
import { createButton, createElement, reconcileChildren } from "./dom.js";

export const LOCK_MILLISECONDS = 1000;

/** Renders the `arguments` of an approval as a list, or its `details` if it has none. */
export function renderApprovalDetails({ details, arguments: toolArguments }) {
  if (!toolArguments?.length) return createElement("pre", { tabindex: 0 }, details);
  const items = toolArguments.map(([name, value]) => [createElement("dt", name), createElement("dd", value)]);
  return createElement("dl.arguments", { tabindex: 0 }, items);
}

export function createApprovalList(runId, onAnswer) {
  // Disabled whenever a form appears or moves, so that a click meant for one action cannot answer another.
  const element = createElement("fieldset.approvals", { "aria-live": "assertive" });
  let lockCount = 0;
  let shownIds = [];

  async function lockUntil(promise) {
    lockCount++;
    element.disabled = true;
    try {
      await promise;
    } finally {
      element.disabled = --lockCount > 0;
    }
  }

  function createForm(approval) {
    const reasonInput = createElement("input", {
      "aria-label": "Reason",
      placeholder: "A reason for the model, if you like",
      maxlength: 2000,
    });
    async function sendVerdict(verdict) {
      await lockUntil(postJson(`runs/${runId}/approvals/${approval.id}`, { reason: reasonInput.value, ...verdict }));
      lockUntil(sleep(LOCK_MILLISECONDS));
      onAnswer();
    }
    return createElement(
      "section.box.approval",
      createElement("h2", `Allow ${approval.tool}?`),
      renderApprovalDetails(approval),
      createElement(
        ".bar",
        reasonInput,
        createButton("Refuse", () => sendVerdict({ allowed: false })),
        createButton("Always allow", () => sendVerdict({ allowed: true, always: true })),
        createButton("Allow", () => sendVerdict({ allowed: true }), ".primary"),
      ),
    );
  }

  function update({ approvals }) {
    const hasMoved = !shownIds.length || shownIds.some((id, index) => id !== approvals[index]?.id);
    if (approvals.length && hasMoved) lockUntil(sleep(LOCK_MILLISECONDS));
    shownIds = approvals.map((approval) => approval.id);
    reconcileChildren(element, approvals, createForm);
  }

  return { element, update };
}
