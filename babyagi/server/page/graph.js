// The task graph. Each task is placed one column after its dependencies, or else after its parent.

import { createElement, reconcileChildren, renderIfChanged } from "./dom.js";
import { TASK_STATE_LABELS, formatDollars, formatDuration, getTaskState, joinDetails } from "./format.js";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const getPredecessors = (task) => (task.after.length ? task.after : task.parent ? [task.parent] : []);

export function createTaskGraph(onOpen, signal) {
  const edges = document.createElementNS(SVG_NAMESPACE, "svg");
  const columns = createElement(".columns");
  const canvas = createElement(".canvas", edges, columns);
  let tasks = [];

  function drawEdges() {
    const cards = new Map([...columns.querySelectorAll(".task")].map((card) => [Number(card.dataset.key), card]));
    const paths = tasks.flatMap((task) =>
      getPredecessors(task)
        .filter((id) => cards.has(id))
        .map((id) => createEdge(cards.get(id), cards.get(task.id), !task.after.length)),
    );
    edges.replaceChildren(...paths);
  }

  /** Updates each card in place: a click on a card that is replaced between press and release would be lost. */
  function update(run, activities) {
    tasks = run.tasks;
    const queueIndexes = new Map(run.queue.map((id, index) => [id, index]));
    const openIds = new Set(
      tasks.filter((task) => ["pending", "running"].includes(task.state)).map((task) => task.id),
    );

    function describeState(task, state) {
      const index = queueIndexes.get(task.id);
      if (state === "running") return activities[task.id]?.replace(` for ${task.name}`, "") || "Running";
      if (state === "pending" && index >= 0 && !task.after.some((id) => openIds.has(id))) {
        return index ? `Waiting, no. ${index + 1}` : "Next";
      }
      return joinDetails(TASK_STATE_LABELS[state], formatDuration(task), task.cost && formatDollars(task.cost));
    }

    function updateCard(card, task) {
      const state = getTaskState(task, run);
      card.className = `task ${state}`;
      renderIfChanged(card.querySelector("small > span"), describeState(task, state), (text) => text);
    }

    reconcileChildren(
      columns,
      groupByDepth(tasks).map((columnTasks, id) => ({ id, columnTasks })),
      () => createElement(".column"),
      (column, { columnTasks }) =>
        reconcileChildren(column, columnTasks, (task) => createCard(task, onOpen), updateCard),
    );
    drawEdges();
  }

  const observer = new ResizeObserver(drawEdges);
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());
  edges.ariaHidden = "true";
  return { element: createElement(".graph", canvas), update };
}

function createCard(task, onOpen) {
  const predecessors = getPredecessors(task).join(", ");
  return createElement(
    "button.task",
    { "data-key": task.id, onclick: () => onOpen(task.id) },
    createElement("i.dot"),
    createElement("span", { dir: "auto" }, createElement("b", String(task.id)), " ", task.name),
    createElement(
      "small",
      createElement("span"),
      predecessors && createElement("span.dependencies", ` · after ${predecessors}`),
    ),
  );
}

function createEdge(sourceCard, targetCard, isParentEdge) {
  const getCenterY = (card) => card.offsetTop + card.offsetHeight / 2;
  const [startX, startY] = [sourceCard.offsetLeft + sourceCard.offsetWidth, getCenterY(sourceCard)];
  const [endX, endY] = [targetCard.offsetLeft, getCenterY(targetCard)];
  const path = document.createElementNS(SVG_NAMESPACE, "path");
  path.setAttribute(
    "d",
    `M${startX} ${startY}H${endX - 44}C${endX - 20} ${startY} ${endX - 24} ${endY} ${endX} ${endY}`,
  );
  path.classList.toggle("parent-edge", isParentEdge);
  return path;
}

function groupByDepth(tasks) {
  const depths = new Map();
  const columns = [];
  for (const task of tasks) {
    depths.set(task.id, Math.max(0, ...getPredecessors(task).map((id) => (depths.get(id) ?? -1) + 1)));
    (columns[depths.get(task.id)] ??= []).push(task);
  }
  return columns;
}
