// A sortable grid of a table job's cells. Only the rows near the viewport are in the DOM.

import { formatCell, getCellClass, hasEvidence, openCellPanel } from "./cell.js";
import { createElement, reconcileChildren, renderIfChanged } from "./dom.js";
import { formatCount, joinDetails } from "./format.js";

const ROW_HEIGHT_PIXELS = 40; // As in grid.css.
const OVERSCAN_ROW_COUNT = 10;
const collator = new Intl.Collator([], { numeric: true, sensitivity: "base" });

/** Creates an empty grid. It reads and updates `sortOrder`, which is `{columnName, isDescending}`. */
export function createGrid(runId, sortOrder) {
  const [headerRow, body, summary] = [
    createElement("tr", { "aria-rowindex": 1 }),
    createElement("tbody"),
    createElement("p.muted"),
  ];
  const [topSpacer, bottomSpacer] = [createSpacer(), createSpacer()];
  const tableElement = createElement("table", createElement("thead", headerRow), topSpacer, body, bottomSpacer);
  const viewport = createElement(
    ".grid",
    { tabindex: 0, role: "region", "aria-label": "Table", onscroll: renderRows },
    tableElement,
  );
  let table;
  let rowOrder = [];

  function toggleSort(columnName) {
    sortOrder.isDescending = sortOrder.columnName === columnName && !sortOrder.isDescending;
    sortOrder.columnName = columnName;
    viewport.scrollTop = 0;
    setTable(table);
  }

  function renderHeader({ name, type, unit, description }, index) {
    const direction = sortOrder.columnName === name && (sortOrder.isDescending ? "descending" : "ascending");
    const properties = { "data-key": index, title: joinDetails(name, description), onclick: () => toggleSort(name) };
    const button = createElement("button", properties, name, unit && createElement("small", ` ${unit}`));
    return createElement(`th.${type}`, { scope: "col", "aria-sort": direction }, button);
  }

  function renderCell(rowIndex, columnIndex) {
    const [row, column] = [table.rows[rowIndex], table.columns[columnIndex]];
    const cell = row[columnIndex];
    const text = formatCell(cell, column);
    const onclick = (event) =>
      openCellPanel(runId, {
        cell,
        column,
        rowName: formatCell(row[0], table.columns[0]),
        opener: event.currentTarget,
      });
    return createElement(
      `${hasEvidence(cell) ? "button" : "span"}.${getCellClass(cell)}`,
      { title: text, dir: "auto", ...(hasEvidence(cell) && { onclick }) },
      text,
    );
  }

  function updateRow(rowElement, { id: rowIndex, position }) {
    rowElement.ariaRowIndex = position + 2;
    table.rows[rowIndex].forEach((cell, columnIndex) => {
      renderIfChanged(rowElement.children[columnIndex], cell, () => renderCell(rowIndex, columnIndex));
    });
  }

  function renderRows() {
    const start = Math.min(
      rowOrder.length,
      Math.max(0, Math.floor(viewport.scrollTop / ROW_HEIGHT_PIXELS) - OVERSCAN_ROW_COUNT),
    );
    const end = Math.min(rowOrder.length, start + Math.ceil(innerHeight / ROW_HEIGHT_PIXELS) + 2 * OVERSCAN_ROW_COUNT);
    const rows = rowOrder.slice(start, end).map((id, offset) => ({ id, position: start + offset }));
    const createRow = () =>
      createElement(
        "tr",
        table.columns.map(({ type }) => createElement(`td.${type}`)),
      );
    topSpacer.firstChild.style.height = `${start * ROW_HEIGHT_PIXELS}px`;
    bottomSpacer.firstChild.style.height = `${(rowOrder.length - end) * ROW_HEIGHT_PIXELS}px`;
    reconcileChildren(body, rows, createRow, updateRow);
  }

  function setTable(latestTable) {
    if (JSON.stringify(latestTable.columns) !== JSON.stringify(table?.columns)) body.replaceChildren();
    table = latestTable;
    rowOrder = sortRows(table, sortOrder);
    tableElement.ariaRowCount = table.rows.length + 1;
    tableElement.style.setProperty("--column-count", table.columns.length);
    summary.textContent = describeProgress(table);
    renderIfChanged(headerRow, [table.columns, sortOrder], () => table.columns.map(renderHeader));
    renderRows();
  }

  return { element: createElement(".grid-section", summary, viewport), setTable };
}

const createSpacer = () => createElement("tbody", { "aria-hidden": "true" }, createElement("tr"));

/** Returns the row indexes in display order. Cells without a value come last in both directions. */
function sortRows({ columns, rows }, { columnName, isDescending }) {
  const columnIndex = columns.findIndex((column) => column.name === columnName);
  const indexes = [...rows.keys()];
  if (columnIndex < 0) return indexes;
  return indexes.sort((firstIndex, secondIndex) => {
    const [first, second] = [rows[firstIndex][columnIndex].value, rows[secondIndex][columnIndex].value];
    if (first === null || second === null) return (first === null) - (second === null);
    const areNumbers = typeof first === "number" && typeof second === "number";
    return (isDescending ? -1 : 1) * (areNumbers ? first - second : collator.compare(first, second));
  });
}

function describeProgress({ rows }) {
  const cellsByStatus = Object.groupBy(rows.flat(), (cell) => cell.status);
  const labels = { found: "found", not_found: "not found", conflicting: "conflicting", pending: "pending" };
  const counts = Object.entries(labels).map(
    ([status, label]) => cellsByStatus[status] && `${cellsByStatus[status].length.toLocaleString()} ${label}`,
  );
  return joinDetails(formatCount(rows.length, "row"), ...counts);
}
