// The top of the run view: objective, status, clock, controls and meters.

import { postJson } from "./api.js";
import { renderAttachments } from "./attachments.js";
import { confirmAndDeleteRun } from "./deletion.js";
import { createButton, createElement, createMeter, renderIfChanged } from "./dom.js";
import {
  capitalize,
  formatCount,
  formatDollars,
  formatElapsed,
  formatTimestamp,
  getStatusClass,
  getStatusLabel,
  isActive,
  joinDetails,
} from "./format.js";
import { openResumePanel } from "./limits.js";

export function createRunHeader(signal, refreshRun) {
  const [heading, controls, meters, attachments, clock] = ["div", ".buttons", ".meters", "div", "span.elapsed"].map(
    (selector) => createElement(selector),
  );
  const status = createElement("span", { role: "status" });
  const top = createElement(".run-header", heading, createElement("p.status", status, clock), controls);
  let run;

  function updateClock() {
    if (!run) return;
    const secondsSinceLoad = run.is_working && !run.isDisconnected ? (performance.now() - run.loadTime) / 1000 : 0;
    clock.textContent = joinDetails(
      !isActive(run) && formatTimestamp(run.created),
      formatElapsed(run.active_seconds + secondsSinceLoad),
    );
  }

  async function resumeRun(limits) {
    await postJson(`runs/${run.id}/resume`, limits);
    refreshRun();
  }

  function renderControls({ isLive, canResume }) {
    if (isLive) return createButton("Stop", () => postJson(`runs/${run.id}/stop`));
    return [
      canResume && createButton("Resume", () => openResumePanel(run, resumeRun), ".primary"),
      createButton("Delete", () => confirmAndDeleteRun(run.id)),
    ];
  }

  function update(latestRun) {
    run = latestRun;
    const isLive = isActive(run);
    const label = run.isDisconnected ? "Reconnecting" : getStatusLabel(run);
    const stopReason = run.status !== "finished" && capitalize(run.reason).replace(/\.$/, "");
    const detail = describePhase(run) || stopReason;
    document.title = joinDetails(isLive && label, run.title.slice(0, 60), "BabyAGI");
    renderIfChanged(heading, run.title, (title) =>
      createElement("h1.objective", { dir: "auto", tabindex: title.length > 200 && 0 }, title),
    );
    renderIfChanged(status, [label, detail], () => [
      createElement(`span.pill.${getStatusClass(run)}`, createElement("i.dot"), label),
      detail && `${detail} · `,
    ]);
    renderIfChanged(controls, { isLive, canResume: run.resumable && run.status !== "finished" }, renderControls);
    renderIfChanged(attachments, run.attachments, renderAttachments);
    renderIfChanged(meters, listMeters(run), (values) => values.map((value) => createMeter(...value)));
    updateClock();
  }

  const timer = setInterval(updateClock, 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  return { element: createElement("div", top, attachments, meters), update };
}

/** Returns the arguments of `createMeter` for each meter. */
function listMeters({ kind, spend, limits, tasks, reserved }) {
  const endedCount = tasks.filter((task) => !["pending", "running"].includes(task.state)).length;
  const spendText = joinDetails(
    `${formatDollars(spend.dollars)} of ${formatDollars(limits.budget)}`,
    reserved && `${formatDollars(reserved)} reserved`,
  );
  return [
    spend.unpriced_tokens
      ? ["Tokens of unknown cost", spend.unpriced_tokens, limits.max_tokens, spend.unpriced_tokens.toLocaleString()]
      : ["Spend", spend.dollars, limits.budget, spendText],
    kind === "objective" && ["Tasks", endedCount, tasks.length, `${endedCount} of ${tasks.length}`],
    ["Searches", spend.searches, limits.max_searches, `${spend.searches} of ${limits.max_searches}`],
  ].filter(Boolean);
}

function describePhase({ kind, status, planning, writing, waiting, tasks, isDisconnected }) {
  if (kind !== "objective" || status !== "running" || waiting || isDisconnected) return "";
  const runningCount = tasks.filter((task) => task.state === "running").length;
  if (runningCount) return `${formatCount(runningCount, "task")} at work`;
  if (writing) return "Writing the report";
  return planning || !tasks.length ? "Planning" : "";
}
