// The source panel: a claim, its verdict and its evidence in one source.

import { createElement, createLink, openPanel } from "./dom.js";
import {
  getSourceName,
  highlightSpans,
  listEvidence,
  renderDerivation,
  renderVerdict,
  stripPage,
} from "./evidence.js";
import { joinDetails } from "./format.js";
import { centerInViewport, createSourceView } from "./source-view.js";

/** Opens the evidence of `claim` in `reference`, or every cited passage of `reference` if there is no `claim`. */
export function openSourcePanel(runId, { reference, claim, opener }) {
  const { address, number, passages, derivation } = reference;
  const isFromReference = (item) =>
    item.reference_number === null ? item.address === stripPage(address) : item.reference_number === number;
  const evidence = claim ? listEvidence(claim).filter(isFromReference) : [];
  const citedPassages = passages.map(({ text, page }) => ({
    address: stripPage(address),
    span: "",
    passage: text,
    page,
  }));
  const derivations = new Map(
    [derivation, ...(claim?.derivations ?? [])].filter(Boolean).map((item) => [item.expression, item]),
  );
  openEvidencePanel(`Source ${number}`, opener, [
    renderSourceHeading(reference),
    claim && renderVerdict(claim),
    [...derivations.values()].map(renderDerivation),
    !derivation && renderSourceEvidence(runId, evidence.length ? evidence : citedPassages),
  ]);
}

/** Opens a panel that leaves the report usable if the screen is wide enough, and marks `opener` while it is open. */
export function openEvidencePanel(label, opener, content) {
  document.querySelector(".source-panel")?.remove();
  document.querySelector("[data-opener]")?.removeAttribute("aria-current");
  document.querySelector("[data-opener]")?.removeAttribute("data-opener");
  const openerTop = opener.getBoundingClientRect().top;
  const dialog = openPanel(label, content, { className: "source-panel", isModal: innerWidth < 1000 });
  opener.ariaCurrent = "true";
  opener.dataset.opener = "";
  scrollBy(0, opener.getBoundingClientRect().top - openerTop); // The report has reflowed.
  dialog.addEventListener("close", () => {
    opener.ariaCurrent = null;
    opener.focus();
  });
}

export function renderSourceHeading({ address, title, publisher, date, is_ocr: isOcr }) {
  const name = getSourceName(address);
  const page = /#page=(\d+)$/.exec(address)?.[1];
  return [
    createElement("h2", { dir: "auto" }, createLink(address, title || name || "Computation")),
    createElement(
      "small",
      joinDetails(
        title && title !== name && name,
        publisher !== name && publisher,
        date,
        page && `page ${page}`,
        isOcr && "read by OCR",
      ),
    ),
  ];
}

/** Renders `evidence`, whose items are all from one page of one source. */
export function renderSourceEvidence(runId, evidence) {
  const passages = [...Map.groupBy(evidence, (item) => item.passage)];
  const quotes = passages.map(([text, items]) =>
    createElement(
      "blockquote",
      { dir: "auto" },
      highlightSpans(
        text,
        items.map((item) => item.span),
      ),
    ),
  );
  requestAnimationFrame(() => quotes.forEach((quote) => centerInViewport(quote, quote.querySelector("mark"))));
  return [quotes, evidence[0]?.address && createSourceView(runId, evidence)];
}
