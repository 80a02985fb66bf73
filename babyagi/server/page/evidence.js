// Renders the parts of a claim's evidence: its verdict, highlighted passages and derivations.

import { createElement } from "./dom.js";
import { joinDetails } from "./format.js";

const VERDICT_LABELS = {
  supported: "Supported",
  corrected: "Corrected to match the source",
  unsupported: "Not supported by the source",
  unverified: "Not verified",
};

export const stripPage = (address) => address.replace(/#page=\d+$/, "");
export const describeVerdict = ({ verdict, reason }) => [VERDICT_LABELS[verdict], reason].filter(Boolean).join(": ");

/** Returns the file name or the host of `address`. */
export function getSourceName(address) {
  if (!address.startsWith("file:")) return URL.parse(address)?.host ?? address;
  return stripPage(address)
    .slice("file:".length)
    .replace(/%(?:20|28|29)/g, decodeURIComponent);
}

/** Returns the evidence of `claim`, followed by that of its formulas' operands. */
export function listEvidence(claim) {
  const operands = claim.derivations.flatMap((derivation) => derivation.operands);
  const evidence = [...claim.evidence, ...operands.flatMap((operand) => operand.evidence)];
  return [...new Map(evidence.map((item) => [JSON.stringify([item.address, item.page, item.span]), item])).values()];
}

export function renderVerdict(claim) {
  return createElement(
    `.claim.${claim.verdict}`,
    createElement("p", { dir: "auto" }, claim.text),
    createElement("small.verdict", describeVerdict(claim)),
  );
}

/** Returns the nodes of `text`, with the first occurrence of each of `spans` highlighted. */
export function highlightSpans(text, spans) {
  const ranges = spans
    .filter((span) => span && text.includes(span))
    .map((span) => [text.indexOf(span), text.indexOf(span) + span.length])
    .sort(([firstStart], [secondStart]) => firstStart - secondStart);
  const nodes = [];
  let offset = 0;
  for (const [start, end] of ranges) {
    if (end <= offset) continue;
    nodes.push(text.slice(offset, start), createElement("mark.span", text.slice(Math.max(offset, start), end)));
    offset = end;
  }
  return [...nodes, text.slice(offset)];
}

function renderOperand({ value, evidence }) {
  const renderSpan = ({ address, page, span }) =>
    createElement(
      "blockquote",
      { dir: "auto" },
      span,
      createElement("small", " ", joinDetails(getSourceName(address), page && `page ${page}`)),
    );
  return createElement("li", createElement("b", value), evidence.length ? evidence.map(renderSpan) : " has no source");
}

export function renderDerivation({ kind, expression, result, operands }) {
  if (kind === "formula") {
    return [
      createElement("h3.label", "Formula"),
      createElement("code.derivation", `${expression} = ${result}`),
      operands.length && [
        createElement("h3.label", "Inputs"),
        createElement("ul.unstyled-list.operands", operands.map(renderOperand)),
      ],
    ];
  }
  return [
    createElement("h3.label", "SQL"),
    createElement("code.derivation", expression),
    createElement("h3.label", "Result"),
    createElement("code.derivation", result),
  ];
}
