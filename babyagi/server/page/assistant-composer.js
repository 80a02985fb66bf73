// The assistant's message form. A message that the service did not record returns to the input.

import { COMMAND_DECLARATIONS } from "./assistant-commands.js";
import { createAttachmentPicker } from "./attachments.js";
import { createDictationButton } from "./dictation.js";
import { createActionHandler, createElement, createField, createTextArea, showError, showToast } from "./dom.js";
import { persistDraft, setDraft } from "./drafts.js";
import { createLimitInput, readLimits } from "./limits.js";

export function createComposer(client, serviceInfo, signal) {
  const getDraftKey = () => `assistant ${client.conversation.id ?? ""}`;
  const input = createTextArea("Message to the assistant", {
    rows: 2,
    maxlength: 20000,
    autofocus: true,
    placeholder: "Ask, or say what to do",
  });
  persistDraft(input, getDraftKey());
  const picker = createAttachmentPicker(serviceInfo, getDraftKey());
  const maxBudget = serviceInfo.limits.budget;
  const budgetField = createField("Budget, $", createLimitInput("budget", maxBudget, maxBudget));
  const buttons = createElement(
    ".buttons",
    createDictationButton(input, signal),
    createElement("button.primary", "Send"),
  );
  const form = createElement(
    "form.composer",
    { onsubmit: createActionHandler(submitMessage) },
    input,
    picker.list,
    createElement(".row", budgetField, picker.button, buttons),
  );
  let unconfirmedMessage = null; // Sent, and not yet seen in a response: {text, index, isRestored}.

  async function openConversation(title) {
    const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    await client.openConversation({ title, commands: COMMAND_DECLARATIONS, time_zone: timeZone, ...readLimits(form) });
    const text = input.value;
    setDraft(input, "");
    setDraft(persistDraft(input, getDraftKey()), text);
    if (!signal.aborted) history.replaceState(null, "", `#/assistant/${client.conversation.id}`);
  }

  async function submitMessage() {
    if (client.connectionError) await client.loadConversation(); // The previous attempt may have arrived.
    if (!input.value.trim()) return;
    if (client.isWorking()) return showToast("Wait for the answer, or stop it. Your message is kept.");
    if (client.conversation.pending) return showToast("Allow or refuse the action first. Your message is kept.");
    const uploads = await picker.getUploadIds();
    if (!client.conversation.id) await openConversation(input.value.trim());
    sendMessage(input.value.trim(), uploads);
  }

  async function sendMessage(text, uploads) {
    unconfirmedMessage = { text, index: client.conversation.exchanges.length };
    setDraft(input, "");
    try {
      await client.postRequest("messages", { text, uploads });
    } catch (error) {
      if (!unconfirmedMessage) return; // It was recorded, so the conversation's state reports the error.
      unconfirmedMessage.isRestored = true;
      setDraft(input, `${text}\n${input.value}`.trim());
      showError(new Error(`Your message was not sent. ${error.message}`));
    }
  }

  /** Updates the form. Returns the text of the message that is being sent, if the conversation lacks it. */
  function update() {
    budgetField.hidden = Boolean(client.conversation.id);
    if (unconfirmedMessage && client.conversation.exchanges.length > unconfirmedMessage.index) {
      if (unconfirmedMessage.isRestored && input.value === unconfirmedMessage.text) setDraft(input, "");
      picker.clear();
      unconfirmedMessage = null;
    }
    return client.isRequesting && !unconfirmedMessage?.isRestored && unconfirmedMessage?.text;
  }

  return { element: form, input, update, acceptDrops: picker.acceptDrops };
}
