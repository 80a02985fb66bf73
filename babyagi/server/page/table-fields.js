// The fields that make an objective a table job: its rows, typed or from a file, and its columns.

import { getJson } from "./api.js";
import { createAttachmentPicker } from "./attachments.js";
import { createElement, createField } from "./dom.js";
import { persistDraft, setDraft } from "./drafts.js";
import { formatCount } from "./format.js";

const DATA_FILE_SUFFIXES = ".csv,.tsv,.txt,.xlsx,.xlsm,.xls,.ods,.json,.jsonl,.parquet";
const splitLines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export function createTableFields(serviceInfo) {
  const createListInput = (name, placeholder) =>
    persistDraft(createElement("textarea", { rows: 4, dir: "auto", placeholder }), name);
  const rowsInput = createListInput("rows", "Leave it empty to have them found, or for one row per attached file");
  const columnsInput = createListInput("columns", "Headquarters\nStaff (number)\nListed (yes/no)");
  const preview = createElement("p.muted", { role: "status" });
  const onChange = () => readRowsFile().catch((error) => (preview.textContent = error.message));
  const picker = createAttachmentPicker(serviceInfo, "rows", {
    label: "Rows from a file",
    accept: DATA_FILE_SUFFIXES,
    isSingle: true,
    onChange,
  });
  const element = createElement(
    "details.table-fields",
    { open: Boolean(rowsInput.value || columnsInput.value || picker.list.firstChild) },
    createElement("summary", "Fill a table"),
    createElement(
      ".field-pair",
      createField("Rows, one per line", rowsInput),
      createField("Columns, one per line", columnsInput),
    ),
    picker.button,
    picker.list,
    preview,
  );

  /** Returns the records of the chosen file, or null if there is none, and describes them in `preview`. */
  async function readRowsFile() {
    const [uploadId] = await picker.getUploadIds();
    rowsInput.disabled = Boolean(uploadId);
    preview.textContent = "";
    if (!uploadId) return null;
    const { rows, notes } = await getJson(`uploads/${uploadId}/rows`);
    preview.textContent = [`${formatCount(rows.length, "row")} of ${Object.keys(rows[0]).join(", ")}.`, ...notes].join(
      " ",
    );
    return rows;
  }

  /** Returns the `rows` and `columns` of the request, which are null while the fields are collapsed. */
  async function readFields() {
    if (!element.open) return { rows: null, columns: null };
    const [rows, columns] = [(await readRowsFile()) ?? splitLines(rowsInput.value), splitLines(columnsInput.value)];
    return { rows: rows.length ? rows : null, columns: columns.length ? columns : null };
  }

  /** Empties the fields that `readFields` used. */
  function clear() {
    if (!element.open) return;
    setDraft(rowsInput, "");
    setDraft(columnsInput, "");
    picker.removeFiles();
  }

  onChange();
  return { element: picker.acceptDrops(element), readFields, clear };
}
