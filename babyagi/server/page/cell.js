// Formats a table cell, and opens its evidence.

import { createElement } from "./dom.js";
import { listEvidence, renderDerivation, renderVerdict } from "./evidence.js";
import { joinDetails } from "./format.js";
import { openEvidencePanel, renderSourceEvidence, renderSourceHeading } from "./source.js";

const STATUS_LABELS = { pending: "…", not_found: "Not found", conflicting: "Sources conflict" };
const numberFormat = new Intl.NumberFormat([], { maximumSignificantDigits: 15, useGrouping: "min2" }); // Not in years.

export const hasEvidence = (cell) => Boolean(cell.claim || cell.alternatives.length);
export const getCellClass = (cell) => `cell-${cell.status}${cell.claim ? `.${cell.claim.verdict}` : ""}`;

export function formatCell({ status, value, unit }, column) {
  if (value === null) return STATUS_LABELS[status] ?? "";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  const text = typeof value === "number" && status !== "input" ? numberFormat.format(value) : String(value);
  return unit && unit !== column.unit ? `${text} ${unit}` : text;
}

/** Opens the verdict and sources of `cell`, or of each alternative if its sources conflict. */
export function openCellPanel(runId, { cell, column, rowName, opener }) {
  function renderValue(candidate) {
    if (!candidate.claim) return createElement("p", formatCell(candidate, {}));
    const evidenceByPage = Map.groupBy(listEvidence(candidate.claim), ({ address, page }) =>
      page ? `${address}#page=${page}` : address,
    );
    return [
      renderVerdict({ ...candidate.claim, text: formatCell(candidate, {}) }),
      candidate.claim.derivations.map(renderDerivation),
      [...evidenceByPage].map(([address, evidence]) => [
        renderSourceHeading({ address, is_ocr: evidence.some((item) => item.is_ocr) }),
        renderSourceEvidence(runId, evidence),
      ]),
    ];
  }
  openEvidencePanel(joinDetails(rowName, column.name), opener, [
    cell.status === "conflicting" && createElement("p", "The sources give different values."),
    (cell.alternatives.length ? cell.alternatives : [cell]).map(renderValue),
  ]);
}
