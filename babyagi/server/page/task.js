// The task panel: a task's result, sources, steps and available actions.

import { getJson, postJson } from "./api.js";
import { createButton, createElement, createLink, openPanel, renderIfChanged, showToast } from "./dom.js";
import { renderResult } from "./citations.js";
import {
  TASK_STATE_LABELS,
  describeToolCall,
  formatDollars,
  formatDuration,
  getTaskState,
  joinDetails,
} from "./format.js";

/** Opens the panel, and returns a function that refreshes it for a newer `run`. */
export async function openTaskPanel(run, taskId, signal) {
  const path = `runs/${run.id}/tasks/${taskId}`;
  const [summary, stepList] = [createElement("div"), createElement("ol.steps")];

  const createActionButton = (label, name, confirmation) =>
    createButton(label, async () => {
      await postJson(`${path}/${name}`);
      dialog.close();
      showToast(confirmation);
    });

  async function loadTask() {
    const { task, html, steps } = await getJson(path, signal);
    const state = getTaskState(task, run);
    renderIfChanged(summary, [task, state], () => [
      createElement("h2", { dir: "auto" }, task.name),
      createElement(
        `p.muted.${state}`,
        createElement("i.dot"),
        joinDetails(
          TASK_STATE_LABELS[state],
          formatDuration(task),
          task.cost && formatDollars(task.cost),
          task.after.length && `needs ${task.after.join(", ")}`,
        ),
      ),
      createElement(
        ".buttons",
        task.state === "pending" && createActionButton("Do it next", "promote", `Task ${taskId} will go first.`),
        ["pending", "running"].includes(task.state) &&
          createActionButton("Drop", "drop", `Task ${taskId} will be dropped.`),
      ),
      task.error && createElement("p.error-text", task.error),
      html && [createElement("h3.label", "Result"), renderResult(html, task.sources)],
      task.sources.length && [
        createElement("h3.label", "Sources"),
        createElement(
          "ol.source-links",
          task.sources.map((url) => createElement("li", createLink(url))),
        ),
      ],
      steps.length && createElement("h3.label", "Steps"),
    ]);
    // Render each step separately, so that a new step does not collapse the expanded ones.
    const calls = steps.filter((step) => step.request);
    calls.forEach((step, index) =>
      renderIfChanged(
        stepList.children[index] ?? stepList.appendChild(createElement("li")),
        [step, state === "running"],
        renderStep,
      ),
    );
    while (stepList.children.length > calls.length) stepList.lastChild.remove();
  }

  await loadTask();
  const dialog = openPanel(`Task ${taskId}`, [summary, stepList]);
  dialog.addEventListener("close", () =>
    document.querySelector(`.task[data-key="${taskId}"]`)?.focus({ preventScroll: true }),
  );
  return (latestRun) => {
    run = latestRun;
    return dialog.open && loadTask();
  };
}

const formatValue = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

function renderStep([{ request, result, error, ...times }, isRunning]) {
  const title = request.tool ? describeToolCall(request) : `Asking ${result?.model ?? "the model"}`;
  const input =
    request.messages?.map((message) => formatValue(message.content ?? message)).join("\n\n") ??
    request.arguments ??
    request;
  const output = error ?? (result?.text || result?.calls || result);
  return createElement(
    "details",
    createElement(
      "summary",
      createElement("span", title),
      createElement(
        "small",
        error || result?.failed ? "failed" : formatDuration(times) || (isRunning ? "running" : "stopped"),
      ),
    ),
    createElement("pre", { tabindex: 0, "aria-label": "Request" }, formatValue(input)),
    output && createElement("pre", { tabindex: 0, "aria-label": "Result" }, formatValue(output)),
  );
}
