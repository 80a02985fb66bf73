// Renders cited text. A citation shows its evidence on hover, and opens its source on click.

import { createElement, createLink, createProse } from "./dom.js";
import { openSourcePanel } from "./source.js";

/** Renders the `html` of a report or answer of run `runId`, which the service built from `claims` and `references`. */
export function renderCitedText(runId, { html, claims = [], references = [] }) {
  const prose = createProse(html);
  prose.addEventListener("click", (event) => {
    const citation = event.target.closest(".cite");
    if (!citation) return;
    event.preventDefault();
    const reference = references.find((candidate) => citation.hash === `#ref-${candidate.number}`);
    if (reference) openSourcePanel(runId, { reference, claim: claims[citation.dataset.claim], opener: citation });
  });
  return prose;
}

/** Renders a task's result, with each citation linked to its URL in `sources`. */
export function renderResult(html, sources) {
  const result = createProse(html);
  for (const citation of result.querySelectorAll(".cite")) {
    const number = Number(citation.hash.replace("#ref-", ""));
    const address = sources[number - 1];
    citation.replaceWith(createElement("span.cite", { title: address }, createLink(address, `[${number}]`)));
  }
  return result;
}
