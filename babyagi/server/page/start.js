// The start view: the form that submits an objective.

import { createRunStarter, getJson } from "./api.js";
import { createAttachmentPicker } from "./attachments.js";
import { createDictationButton } from "./dictation.js";
import { createActionHandler, createElement, createField, createTextArea } from "./dom.js";
import { persistDraft, setDraft } from "./drafts.js";
import { createLimitInput, readLimits } from "./limits.js";
import { createTableFields } from "./table-fields.js";

const EXAMPLES = [
  "Compare three home heat pumps for a cold climate, as a table",
  "What changed in the last three releases of PostgreSQL?",
  "Plan two days in Lisbon without a car",
];
const DEPTH_LABELS = { "": "Default", quick: "Quick", normal: "Normal", deep: "Deep" };

export async function createStartView(signal) {
  const serviceInfo = await getJson("service", signal);
  const objectiveInput = createTextArea("Objective", {
    rows: 4,
    maxlength: 20000,
    autofocus: true,
    placeholder: "Ask a question, or describe a piece of work",
  });
  const depthSelect = createElement(
    "select",
    Object.entries(DEPTH_LABELS).map(([value, label]) => createElement("option", { value }, label)),
  );
  const picker = createAttachmentPicker(serviceInfo, "objective");
  const tableFields = createTableFields(serviceInfo);
  const startRun = createRunStarter();
  let hasStarted = false;

  function createLimitField(label, name) {
    return createField(
      label,
      persistDraft(createLimitInput(name, serviceInfo.limits[name], serviceInfo.limits[name]), name),
    );
  }

  function createExampleButton(text) {
    function onclick() {
      setDraft(objectiveInput, text);
      objectiveInput.focus();
    }
    return createElement("button.chip", { onclick }, text);
  }

  async function submitObjective({ target: form }) {
    if (hasStarted) return; // The form stays on screen until the run has loaded.
    const run = await startRun("runs", {
      objective: objectiveInput.value,
      depth: depthSelect.value || null,
      ...readLimits(form),
      ...(await tableFields.readFields()),
      uploads: await picker.getUploadIds(),
    });
    hasStarted = form.inert = true;
    setDraft(objectiveInput, "");
    picker.clear();
    tableFields.clear();
    location.hash = `#/runs/${run.id}`;
  }

  const view = createElement(
    ".view.landing",
    createElement("h1", "What should be found out?"),
    createElement(
      "p.muted",
      "It plans, works on many tasks at once, and writes a report whose sources it has checked.",
    ),
    createElement(
      "form.composer",
      { onsubmit: createActionHandler(submitObjective) },
      persistDraft(objectiveInput, "objective"),
      createElement(
        ".row",
        createLimitField("Budget, $", "budget"),
        createLimitField("Most tasks", "max_tasks"),
        createField("Depth", persistDraft(depthSelect, "depth")),
        createElement(
          ".buttons",
          createDictationButton(objectiveInput, signal),
          createElement("button.primary", "Start"),
        ),
      ),
      createElement(".composer-extras", picker.button, picker.list, tableFields.element),
    ),
    createElement(".chips", EXAMPLES.map(createExampleButton)),
  );
  return picker.acceptDrops(view);
}
