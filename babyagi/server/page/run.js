// The live view of one run. It reloads the run after each event, and passes both to its sections.

import { followRunEvents, getJson, sleep } from "./api.js";
import { createApprovalList } from "./approval.js";
import { createElement, showError } from "./dom.js";
import { createFlowSteps } from "./flow-steps.js";
import { isActive } from "./format.js";
import { createMessageForm } from "./message-form.js";
import { createRunHeader } from "./run-header.js";
import {
  createBriefSection,
  createFilesSection,
  createFindingsSection,
  createNotesSection,
  createPlaceholder,
} from "./run-sections.js";
import { createTaskSection } from "./task-section.js";
import { createThread } from "./thread.js";

const POLL_INTERVAL_MILLISECONDS = 3000;

export async function createRunView(signal, runId) {
  const header = createRunHeader(signal, refreshRun);
  const messageForm = createMessageForm(runId, await getJson("service", signal), refreshRun);
  // Each is {element, update(run), onEvent?(event)}. `update` may be asynchronous.
  const sections = [
    header,
    createApprovalList(runId, refreshRun),
    createPlaceholder(),
    createFlowSteps(runId, signal),
    createTaskSection(signal),
    createThread(runId, signal, refreshRun),
    createFilesSection(runId),
    messageForm,
    createBriefSection(),
    createFindingsSection(),
    createNotesSection(),
  ];
  const cursor = { lastEventId: 0 };
  let run, isStale, isLoading, streamController, isDisconnected;

  async function loadRun() {
    const previousRun = run;
    run = { ...(await getJson(`runs/${runId}`, signal)), loadTime: performance.now() };
    if (previousRun && previousRun.status !== run.status) dispatchEvent(new Event("runs-changed"));
    await Promise.all(sections.map((section) => section.update(run)));
    if (isActive(run) && !streamController && !document.hidden) {
      streamController = new AbortController();
      const streamSignal = AbortSignal.any([signal, streamController.signal]);
      followRunEvents(runId, cursor, streamSignal, onEvent).finally(() => (streamController = null));
    }
  }

  /** Reloads the run. Loads never overlap, so an old response cannot replace a newer one. */
  async function refreshRun(options) {
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    while (isStale && !signal.aborted) {
      isStale = false;
      const startTime = performance.now();
      await loadRun().catch((error) => options?.isSilent || isDisconnected || showError(error));
      // Each response contains every task, so the delay is proportional to the load time.
      await sleep(Math.min(5000, Math.max(200, 6 * (performance.now() - startTime))));
    }
    isLoading = false;
  }

  function onEvent(event) {
    isDisconnected = event.type === "disconnected";
    if (isDisconnected) return header.update({ ...run, isDisconnected });
    for (const section of sections) section.onEvent?.(event);
    refreshRun();
  }

  // Another process can resume a stopped run. Browsers allow six connections per origin, so a hidden tab closes its
  // event stream and polls only to update its title.
  function pollRun() {
    if (!streamController && (!document.hidden || isActive(run))) refreshRun({ isSilent: true });
  }

  await loadRun();
  const timer = setInterval(pollRun, POLL_INTERVAL_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", () => (document.hidden ? streamController?.abort() : pollRun()), {
    signal,
  });
  return messageForm.acceptDrops(
    createElement(
      ".view.run",
      sections.map((section) => section.element),
    ),
  );
}
