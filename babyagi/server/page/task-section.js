// The collapsible section that holds a run's task graph, and opens the panel of a task.

import { createElement, renderIfChanged, showError } from "./dom.js";
import { describeToolCall, formatCount, isActive } from "./format.js";
import { createTaskGraph } from "./graph.js";
import { openTaskPanel } from "./task.js";

const MAX_EXPANDED_TASK_COUNT = 12;

export function createTaskSection(signal) {
  const activities = {}; // The latest tool call, by task id.
  const graph = createTaskGraph(openTask, signal);
  const countLabel = createElement("summary.label");
  const updateGraph = () => element.open && graph.update(run, activities);
  const element = createElement("details.task-section", { ontoggle: updateGraph }, countLabel, graph.element);
  let run, updatePanel;

  async function openTask(taskId) {
    updatePanel = await openTaskPanel(run, taskId, signal).catch(showError);
  }

  async function update(latestRun) {
    const previousRun = run;
    run = latestRun;
    // Collapse the graph if it would push a finished report or a table below the fold.
    if (!previousRun || (isActive(previousRun) && !isActive(run))) {
      element.open =
        !run.reports ||
        ((element.open || !previousRun) && innerWidth > 760 && run.tasks.length <= MAX_EXPANDED_TASK_COUNT);
    }
    if (run.has_open_table && !previousRun?.has_open_table) element.open = false;
    element.hidden = !run.tasks.length;
    renderIfChanged(countLabel, run.tasks.length, (count) => formatCount(count, "task"));
    updateGraph();
    await updatePanel?.(run);
  }

  function onEvent(event) {
    const taskId = /^task-(\d+)/.exec(event.scope ?? "")?.[1];
    if (taskId && event.type === "tool_called") activities[taskId] = describeToolCall(event);
  }

  return { element, update, onEvent };
}
