// The grid of a table job that is in progress. It loads the table once, and then applies the run's events.

import { getJson } from "./api.js";
import { createElement } from "./dom.js";
import { isActive } from "./format.js";
import { createGrid } from "./grid.js";

const RENDER_DELAY_MILLISECONDS = 250;

export function createLiveTable(runId, sortOrder, signal) {
  const grid = createGrid(runId, sortOrder);
  const cellsByRow = new Map(); // From events, which may be newer than a response that arrives after them.
  let table, wasActive, renderTimer;
  let isStale = true;

  function applyCells(rowIndex) {
    const row = table?.rows[rowIndex];
    const cells = cellsByRow.get(rowIndex);
    table?.columns.forEach(({ name }, index) => {
      if (row && Object.hasOwn(cells, name) && row[index].status !== "input") row[index] = cells[name];
    });
  }

  function renderGrid() {
    renderTimer = null;
    if (table) grid.setTable(table);
  }

  function onEvent(event) {
    if (event.scope) return;
    if (event.type === "cells_filled") {
      cellsByRow.set(event.row, { ...cellsByRow.get(event.row), ...event.cells });
      applyCells(event.row);
      renderTimer ??= setTimeout(renderGrid, RENDER_DELAY_MILLISECONDS);
    } else if (event.type === "table_defined" || event.type === "cycle_started") {
      cellsByRow.clear();
      isStale = true;
    }
  }

  async function load(run) {
    if (wasActive && !isActive(run)) {
      cellsByRow.clear(); // A hidden tab has missed the last events.
      isStale = true;
    }
    wasActive = isActive(run);
    if (!run.has_open_table) return;
    if (isStale) {
      isStale = false;
      table = await getJson(`runs/${runId}/table`, signal).catch((error) => {
        isStale = true;
        throw error;
      });
      cellsByRow.keys().forEach(applyCells);
    }
    renderGrid();
  }

  return { element: createElement(".live-table", { hidden: true }, grid.element), onEvent, load };
}
