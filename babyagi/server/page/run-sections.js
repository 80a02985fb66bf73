// The sections of the run view that only display fields of the run.

import { downloadFile } from "./api.js";
import { createButton, createElement, renderIfChanged } from "./dom.js";
import { formatCount, isActive } from "./format.js";

const MAX_FINDING_COUNT = 20;
const isReportPending = (run) => isActive(run) || !run.reports;

/** Creates a section that shows `render(select(run))`, or nothing if the selected value is falsy. */
function createSection(select, render) {
  const element = createElement("section");
  return { element, update: (run) => renderIfChanged(element, select(run), (value) => value && render(value)) };
}

export const createPlaceholder = () =>
  createSection(
    (run) =>
      isActive(run) &&
      !run.tasks.length &&
      !run.has_open_table &&
      (run.kind === "objective" ? "Planning…" : "Working…"),
    (text) => createElement("p.empty-state", text),
  );

export const createBriefSection = () =>
  createSection((run) => isReportPending(run) && run.brief.deliverable && run.brief, renderBrief);

export const createFindingsSection = () => createSection(selectFindings, renderFindings);

export const createFilesSection = (runId) =>
  createSection(
    (run) => run.files.length && run.files,
    (names) => [
      createElement("h2.label", "Files"),
      createElement(
        ".chips",
        names.map((name) => createFileButton(runId, name)),
      ),
    ],
  );

export const createNotesSection = () =>
  createSection(
    (run) => run.news.length && run.news,
    (lines) => [
      createElement("h2.label", formatCount(lines.length, "note")),
      createElement(
        "ul.unstyled-list.muted",
        lines.map((line) => createElement("li", line)),
      ),
    ],
  );

function renderBrief({ deliverable, requirements, assumptions }) {
  const lines = [...requirements, ...assumptions.map((assumption) => `Assumed: ${assumption}`)];
  return [
    createElement("h2.label", "Aim"),
    createElement("p.brief", { dir: "auto" }, deliverable),
    lines.length &&
      createElement(
        "ul.brief.muted",
        lines.map((line) => createElement("li", { dir: "auto" }, line)),
      ),
  ];
}

function selectFindings(run) {
  if (!isReportPending(run) || run.has_open_table) return null;
  const tasks = run.tasks.filter((task) => task.excerpt).sort((first, second) => second.ended - first.ended);
  return tasks.length && tasks.slice(0, MAX_FINDING_COUNT);
}

function renderFindings(tasks) {
  const renderFinding = ({ name, excerpt }) =>
    createElement("li", { dir: "auto" }, createElement("b", name), createElement("span.muted", excerpt));
  return [
    createElement("h2.label", "Found so far"),
    createElement("ul.unstyled-list.findings", tasks.map(renderFinding)),
  ];
}

function createFileButton(runId, name) {
  return createButton(name, () => downloadFile(`runs/${runId}/files/${encodeURIComponent(name)}`), ".chip");
}
