// Renders one message of a conversation with its calls, the runs that it started, and its cited answer.

import { renderCitedText } from "./citations.js";
import { createElement } from "./dom.js";
import { formatCount, getRunHash, joinDetails } from "./format.js";
import { renderSourceList } from "./report.js";

const MAX_CALL_CHARS = 300;

export function renderExchange(conversationId, exchange) {
  const { message, calls = [], programs = [], cited_html: html, claims, references } = exchange;
  return [
    createElement("p.user-message", { dir: "auto" }, message),
    programs.length && renderPrograms(programs, calls),
    html && [
      renderCitedText(conversationId, { html, claims, references }),
      renderSourceList(conversationId, references),
    ],
    calls.filter((call) => call.run_id).map(renderRunLink),
  ];
}

function renderRunLink({ run_id: id, arguments: { objective } }) {
  return createElement(
    "p.started-run",
    "Started a run: ",
    createElement("a", { href: getRunHash({ id }) }, objective),
  );
}

function renderPrograms(programs, calls) {
  const commandNames = [...new Set(calls.map((call) => call.command))];
  return createElement(
    "details",
    createElement("summary", joinDetails(formatCount(programs.length, "program"), commandNames.join(", "))),
    programs.map((code) => createElement("pre", code)),
    createElement("ul.unstyled-list", calls.map(renderCall)),
  );
}

function renderCall({ command, arguments: callArguments, error }) {
  const argumentTexts = Object.entries(callArguments).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return createElement(
    "li",
    createElement("code", `${command}(${argumentTexts.join(", ")})`.slice(0, MAX_CALL_CHARS)),
    error && createElement("small.error-text", ` ${error}`),
  );
}
