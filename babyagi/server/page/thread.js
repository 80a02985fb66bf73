// The thread of a run: each version of its report under its question, then the one being written.

import { getJson, postJson } from "./api.js";
import { renderCitedText } from "./citations.js";
import { createButton, createElement, createProse, reconcileChildren, renderIfChanged } from "./dom.js";
import { RUN_STATUS_LABELS, capitalize, formatDollars, isActive, joinDetails } from "./format.js";
import { createGrid } from "./grid.js";
import { createLiveTable } from "./live-table.js";
import { renderReport } from "./report.js";

const VERSIONS_PER_PAGE = 5;
const HEADINGS = { objective: "Report", flow: "Result", verification: "Verification" };

export function createThread(runId, signal, refreshRun) {
  const [versionList, question, draft, messages] = Array.from({ length: 4 }, () => createElement("div"));
  const earlierButton = createButton("Earlier versions", showEarlierVersions);
  const sortOrder = {}; // Shared by the grids, so that it is kept when the finished table replaces the live one.
  const liveTable = createLiveTable(runId, sortOrder, signal);
  const element = createElement(
    "section.thread",
    { "aria-label": "Report", hidden: true },
    earlierButton,
    versionList,
    question,
    liveTable.element,
    draft,
    messages,
  );
  const reportsByVersion = new Map();
  let run, firstVersion, isDraftStale;
  let draftHtml = "";

  async function showEarlierVersions() {
    firstVersion = Math.max(1, firstVersion - VERSIONS_PER_PAGE);
    await update(run);
  }

  async function loadReports(versionCount) {
    const versions = Array.from({ length: versionCount - firstVersion + 1 }, (_, index) => firstVersion + index);
    const loadReport = async (version) => {
      if (!reportsByVersion.has(version)) {
        reportsByVersion.set(version, await getJson(`runs/${runId}/report?number=${version}`, signal));
      }
      return { id: version, ...reportsByVersion.get(version) };
    };
    return Promise.all(versions.map(loadReport));
  }

  async function loadDraft() {
    if (!isDraftStale || run.has_open_table) return;
    isDraftStale = false;
    // The draft is empty once its report is recorded. The last text stays until that report has loaded.
    draftHtml = (await getJson(`runs/${runId}/draft`, signal)).html || draftHtml;
  }

  function createVersion(report) {
    const grid = report.table && createGrid(runId, sortOrder);
    grid?.setTable(report.table);
    const body = grid && [grid.element, renderCitedText(runId, report)];
    const previousReport = reportsByVersion.get(report.version - 1);
    const costNote = previousReport && isContinuation(report, previousReport) ? " from the start" : "";
    const details = joinDetails(
      report.revised_version && `Revision of version ${report.revised_version}`,
      [RUN_STATUS_LABELS[report.status], report.status !== "finished" && report.stop_text].filter(Boolean).join(": "),
      report.cost !== null && formatDollars(report.cost) + costNote,
    );
    const heading = report.version > 1 ? `Version ${report.version}` : (HEADINGS[run.kind] ?? "Conversation");
    return createElement(
      ".version",
      renderQuestion(report.question),
      createElement(
        "details",
        { open: true },
        createElement(
          `summary.${report.status}`,
          createElement("h2.label", heading),
          createElement("i.dot"),
          createElement("small", capitalize(details)),
        ),
        renderReport(run, report, body),
      ),
    );
  }

  function renderUnreadMessage(text) {
    let note = run.writing ? "This follow-up is answered after the report." : "Sent.";
    if (!isActive(run)) note = "It will be read when the run is resumed.";
    const answerButton =
      run.status === "finished" &&
      createButton("Answer it", () => postJson(`runs/${runId}/resume`).then(refreshRun), ".link-button");
    return createElement(".unread-message", renderQuestion(text), createElement("small", answerButton || note));
  }

  async function update(latestRun) {
    const hasNewReport = run && latestRun.reports > run.reports;
    const hasNewQuestion = run && countQuestions(latestRun) > countQuestions(run);
    run = latestRun;
    firstVersion ??= Math.max(1, run.reports - VERSIONS_PER_PAGE + 1);
    if (hasNewReport || !isActive(run)) draftHtml = "";
    const [reports] = await Promise.all([loadReports(run.reports), loadDraft(), liveTable.load(run)]);
    earlierButton.hidden = firstVersion === 1;
    reconcileChildren(versionList, reports, createVersion, (versionElement, report) => {
      if (versionElement.dataset.isReplaced || !reports.some((other) => replacesReport(other, report))) return;
      versionElement.dataset.isReplaced = true;
      versionElement.querySelector("details").open = false;
    });
    renderIfChanged(question, run.open_question, renderQuestion);
    liveTable.element.hidden = !run.has_open_table;
    renderIfChanged(draft, !run.has_open_table && draftHtml, (html) => html && renderDraft(html));
    renderIfChanged(messages, [run.unread_messages, run.writing, run.status], () =>
      run.unread_messages.map(renderUnreadMessage),
    );
    element.hidden = !(run.reports || run.has_open_table || draftHtml || run.unread_messages.length);
    if (hasNewQuestion) element.scrollIntoView({ block: "end" });
  }

  function onEvent(event) {
    isDraftStale ||= event.type === "text";
    liveTable.onEvent(event);
  }

  return { element, update, onEvent };
}

const isContinuation = (report, earlier) => earlier.status !== "finished" && report.question === earlier.question;

/** Returns whether `report` revises `earlier`, completes it after a resume, or has a newer table. */
function replacesReport(report, earlier) {
  const isNewerTable = report.table && earlier.table;
  return (
    report.version > earlier.version &&
    (report.revised_version === earlier.version || isContinuation(report, earlier) || isNewerTable)
  );
}

const countQuestions = (run) => run.unread_messages.length + Boolean(run.open_question);
const renderQuestion = (text) => text && createElement("p.question", { dir: "auto" }, text);

function renderDraft(html) {
  return [
    createElement("h2.label.running", createElement("i.dot"), " Writing"),
    createElement("article.report-body.draft", { "aria-busy": "true" }, createProse(html)),
  ];
}
