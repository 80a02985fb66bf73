// The assistant view: a conversation's transcript, its state and its message form.

import { getJson, postJson } from "./api.js";
import { renderPendingCall } from "./assistant-commands.js";
import { createComposer } from "./assistant-composer.js";
import { renderExchange } from "./assistant-exchange.js";
import { renderAttachments } from "./attachments.js";
import { createConversationClient } from "./conversation.js";
import { confirmAndDeleteRun } from "./deletion.js";
import { createButton, createElement, reconcileChildren, renderIfChanged, showError } from "./dom.js";
import { setDraft } from "./drafts.js";
import { formatDollars, formatSentence } from "./format.js";
import { openResumePanel } from "./limits.js";

const INTRODUCTION =
  "It tells the time anywhere, calculates, translates, edits, writes code, searches, reads the files you attach " +
  "and starts objectives. Through this page it can copy text and save files.";
const EXAMPLES = [
  "What time is it in Tokyo when it is 9:00 here tomorrow?",
  "Work out an 18% tip on 84.50, split three ways",
  "Translate “Where is the station?” into Portuguese and copy it",
];

export async function createAssistantView(signal, conversationId) {
  const serviceInfo = await getJson("service", signal);
  const client = await createConversationClient(conversationId, signal, renderConversation);
  const composer = createComposer(client, serviceInfo, signal);
  const introduction = createElement("div");
  const transcript = createElement(".transcript", { role: "log" });
  const statusArea = createElement("div", { "aria-live": "polite" });
  const footer = createElement("footer");
  let scrollSignature;

  function renderConversation() {
    const outgoingText = composer.update();
    const { id, state, pending, reason, notices, attachments, cost, limits } = client.conversation;
    const exchanges = [...client.conversation.exchanges, ...(outgoingText ? [{ message: outgoingText }] : [])];
    renderIfChanged(introduction, exchanges.length > 0, (hasStarted) => !hasStarted && renderIntroduction());
    reconcileChildren(
      transcript,
      exchanges.map((exchange, index) => ({ id: index, exchange })),
      () => createElement("div"),
      (element, { exchange }) => renderIfChanged(element, exchange, () => renderExchange(id, exchange)),
    );
    const status = [state, pending, reason, client.isRequesting, client.connectionError];
    renderIfChanged(statusArea, [status, notices], renderStatus);
    renderIfChanged(footer, [id, cost, limits, attachments], () => id && renderFooter());
    if (exchanges.length && scrollSignature !== (scrollSignature = JSON.stringify([status, exchanges.length]))) {
      // Deferred, because the shell scrolls to the top when it inserts a view.
      requestAnimationFrame(() => footer.scrollIntoView({ block: "nearest" }));
    }
  }

  function renderIntroduction() {
    function insertExample(example) {
      setDraft(composer.input, example);
      composer.input.focus();
    }
    const chips = EXAMPLES.map((example) => createButton(example, () => insertExample(example), ".chip"));
    return [createElement("p.muted", INTRODUCTION), createElement(".chips", chips)];
  }

  function renderStatus() {
    const { id, state, pending, reason, notices } = client.conversation;
    if (client.connectionError) return createElement("p.error-text", client.connectionError);
    const noticeLines = notices.map((notice) => createElement("p.notice", notice));
    if (client.isWorking()) {
      const stopButton = state === "working" && createButton("Stop", () => postJson(`runs/${id}/stop`));
      const label = createElement("p.muted.running", createElement("i.dot"), "Working…");
      return [createElement(".working", label, stopButton), noticeLines];
    }
    if (pending) return renderPendingCall(pending, (outcome) => advanceConversation(`calls/${pending.id}`, outcome));
    if (state !== "stopped") return null;
    return createElement(".box", createElement("p.error-text", formatSentence(reason)), createButton("Go on", resume));
  }

  function renderFooter() {
    const { id, attachments, cost, limits } = client.conversation;
    const spendText =
      cost === null ? "Cost unknown" : `${formatDollars(cost)} of ${formatDollars(limits.budget)} spent`;
    const deleteButton = createButton("Delete", () => confirmAndDeleteRun(id), ".link-button");
    return [renderAttachments(attachments), createElement("p.status", `${spendText} · `, deleteButton)];
  }

  async function advanceConversation(route, body) {
    composer.input.focus({ preventScroll: true });
    await client.postRequest(route, body).catch(showError);
  }

  function resume() {
    if (!client.conversation.reached_limit) return advanceConversation("resume");
    const run = { ...client.conversation, status: "partial" };
    return openResumePanel(run, (limits) => void advanceConversation("resume", limits));
  }

  renderConversation();
  const title = createElement("h1", "Assistant");
  return composer.acceptDrops(
    createElement(".view.assistant", title, introduction, transcript, statusArea, composer.element, footer),
  );
}
