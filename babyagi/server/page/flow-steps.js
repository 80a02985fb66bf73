// The section of the run view that lists a flow's steps, each with its state and output.

import { getJson } from "./api.js";
import { createElement, createField, reconcileChildren, renderIfChanged, showError } from "./dom.js";
import { formatCount, isActive, joinDetails, TASK_STATE_LABELS } from "./format.js";

const POLL_INTERVAL_MILLISECONDS = 1000; // A step ends without an event.
const STATE_LABELS = { ...TASK_STATE_LABELS, skipped: "Skipped" };

export function createFlowSteps(runId, signal) {
  const list = createElement("ol.unstyled-list", { "aria-label": "Steps" });
  const numberInput = createElement("input", { type: "number", min: 1, value: 1, required: true });
  const inputField = createField("Input", numberInput);
  const element = createElement("section");
  let latestRun, timer;
  let requestCount = 0;
  let shownRequestNumber = 0;

  async function loadSteps() {
    clearTimeout(timer);
    const requestNumber = ++requestCount;
    if (isActive(latestRun) && !signal.aborted) {
      // The run view reports a lost connection.
      timer = setTimeout(() => loadSteps().catch(() => {}), POLL_INTERVAL_MILLISECONDS);
    }
    if (!numberInput.validity.valid) return;
    const progress = await getJson(`runs/${runId}/flow-steps?input_number=${numberInput.valueAsNumber}`, signal);
    if (requestNumber < shownRequestNumber) return;
    shownRequestNumber = requestNumber;
    numberInput.max = progress.input_count;
    inputField.hidden = progress.input_count === 1;
    inputField.firstChild.textContent = `Input, of ${progress.input_count.toLocaleString()}`;
    reconcileChildren(
      list,
      progress.steps.map((step, index) => ({ id: index, ...step })),
      () =>
        createElement("li", createElement("details", { open: true }, createElement("summary"), createElement("div"))),
      updateStep,
    );
  }

  async function update(run) {
    if (run.kind !== "flow" || (latestRun?.updated === run.updated && latestRun.status === run.status)) return;
    if (!element.firstChild) {
      element.className = "flow-steps";
      element.append(createElement("h2.label", "Steps"), inputField, list);
    }
    latestRun = run;
    await loadSteps();
  }

  numberInput.oninput = () => loadSteps().catch(showError);
  return { element, update };
}

function updateStep(item, { id, name, kind, state, outputs, output_count: outputCount, error }) {
  const omittedCount = outputCount - outputs.length;
  renderIfChanged(item.querySelector("summary"), [state, outputCount], () => [
    createElement(`i.dot.${state === "skipped" ? "dropped" : state}`),
    createElement("b", `${id + 1}. ${name}`),
    createElement("small", joinDetails(kind !== name && kind, outputCount > 1 && formatCount(outputCount, "item"))),
    createElement("small.step-state", STATE_LABELS[state]),
  ]);
  renderIfChanged(item.querySelector("div"), [outputs, outputCount, error], () => [
    error && createElement("p.error-text", error),
    outputs.map((output) => createElement(".step-output", { dir: "auto", tabindex: 0 }, output)),
    omittedCount && createElement("small", `${formatCount(omittedCount, "more item")} not shown.`),
  ]);
}
