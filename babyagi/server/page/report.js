// Renders one version of a report, with its sources and export buttons.

import { downloadFile } from "./api.js";
import { renderCitedText } from "./citations.js";
import { createButton, createElement, showToast } from "./dom.js";
import { getSourceName } from "./evidence.js";
import { formatCount, joinDetails } from "./format.js";
import { openSourcePanel } from "./source.js";

const FORMAT_LABELS = {
  pdf: "PDF",
  docx: "Word",
  xlsx: "Excel",
  csv: "CSV",
  html: "HTML",
  md: "Markdown",
  json: "JSON",
  bib: "BibTeX",
};

/** Renders `report`, a response of GET /v1/runs/ID/report. `body` replaces its text. */
export function renderReport(run, report, body) {
  const isJson = run.kind === "flow" && /^\s*[[{]/.test(report.markdown);
  return createElement(
    "div",
    createElement(
      "article.report-body",
      body ?? (isJson ? createElement("pre", report.markdown) : renderCitedText(run.id, report)),
      renderSourceList(run.id, report.references),
    ),
    renderExportButtons(run.id, report),
  );
}

/** Renders a collapsed list of `references`. Its items are created when it is first opened. */
export function renderSourceList(runId, references) {
  function renderItem(reference) {
    const name = getSourceName(reference.address);
    const page = /#page=(\d+)$/.exec(reference.address)?.[1];
    const onclick = (event) => openSourcePanel(runId, { reference, opener: event.currentTarget });
    return createElement(
      "li",
      { value: reference.number },
      createElement("button.link-button", { dir: "auto", onclick }, reference.title || name || "Computation"),
      createElement(
        "small",
        joinDetails(reference.title && reference.title !== name && name, page && `page ${page}`, reference.date),
      ),
    );
  }
  const list = createElement("ol");
  const ontoggle = () => list.firstChild || list.append(...references.map(renderItem));
  const summary = createElement("summary", formatCount(references.length, "source"));
  return references.length && createElement("details.sources", { ontoggle }, summary, list);
}

function renderExportButtons(runId, { version, formats, markdown }) {
  const saveButtons = Object.entries(FORMAT_LABELS)
    .filter(([format]) => formats.includes(format))
    .map(([format, label]) => {
      const button = createButton(label, () => downloadFile(`runs/${runId}/report.${format}?number=${version}`));
      button.ariaLabel = `Save as ${label}`;
      return button;
    });
  const copyMarkdown = () => navigator.clipboard.writeText(markdown).then(() => showToast("Copied as Markdown."));
  return createElement(
    ".exports",
    createElement("span.muted", "Save as"),
    saveButtons,
    navigator.clipboard && createButton("Copy", copyMarkdown),
  );
}
