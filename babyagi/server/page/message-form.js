// The form under a run: guidance while it works, and follow-ups with attachments once it has finished.

import { postJson } from "./api.js";
import { createAttachmentPicker } from "./attachments.js";
import { createActionHandler, createButton, createElement, createTextArea, showToast } from "./dom.js";
import { persistDraft, setDraft } from "./drafts.js";
import { isActive } from "./format.js";

export function createMessageForm(runId, serviceInfo, onSend) {
  const input = persistDraft(createTextArea("Message to the run", { rows: 1, maxlength: 20000 }), `run ${runId}`);
  const picker = createAttachmentPicker(serviceInfo, `run ${runId}`);
  const submitButton = createElement("button");
  const attachmentArea = createElement("div", picker.list, picker.button);
  const taskButton = createButton("Add task", () => sendMessage(true));
  const form = createElement(
    "form.bar",
    { onsubmit: createActionHandler(() => sendMessage(false)) },
    input,
    submitButton,
    taskButton,
  );
  const element = createElement(".run-input", form, attachmentArea);
  let run;

  async function sendMessage(isTask) {
    if (!input.reportValidity()) return;
    const text = input.value;
    if (run.status === "finished") {
      await postJson(`runs/${runId}/follow-ups`, { text, is_task: isTask, uploads: await picker.getUploadIds() });
      picker.clear();
    } else {
      // The thread shows what becomes of guidance, which depends on when the run reads it.
      await postJson(`runs/${runId}/${isTask ? "tasks" : "tell"}`, { text });
      if (isTask) showToast(isActive(run) ? "The task will be added." : "It will be added when the run is resumed.");
    }
    if (input.value === text) setDraft(input, "");
    onSend();
  }

  function update(latestRun) {
    run = latestRun;
    const isFollowUp = run.status === "finished" || run.writing;
    element.hidden = run.kind !== "objective" || !(isActive(run) || run.resumable);
    attachmentArea.hidden = run.status !== "finished";
    input.placeholder = isFollowUp ? "Ask a follow-up, or say what to change" : "Give guidance, or name a task";
    const label = isFollowUp ? "Ask" : "Tell";
    if (submitButton.textContent !== label) submitButton.textContent = label;
  }

  return { element, update, acceptDrops: picker.acceptDrops };
}
