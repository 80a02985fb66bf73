// The flows view: one form to start each of the service's flows.

import { createRunStarter, deleteResource, getJson } from "./api.js";
import { createAttachmentPicker } from "./attachments.js";
import { createActionHandler, createElement, createField, createTextArea } from "./dom.js";
import { persistDraft, setDraft } from "./drafts.js";
import { getRunHash } from "./format.js";

export async function createFlowsView(signal) {
  const [flows, serviceInfo] = await Promise.all([getJson("flows", signal), getJson("service", signal)]);
  const emptyMessage = [
    "There are none. Start the service with ",
    createElement("code", "--flows FILE"),
    " to offer those of a file.",
  ];
  return createElement(
    ".view",
    createElement("h1", "Flows"),
    flows.length ? flows.map((flow) => createFlowForm(flow, serviceInfo)) : createElement("p.muted", emptyMessage),
  );
}

const formatLabel = (name, isRequired) => (isRequired ? `${name} (required)` : name);

/** Creates the field of one starting value. A default that is not a string is edited as JSON. */
function createValueField(flow, name) {
  const isRequired = !Object.hasOwn(flow.memory, name);
  const defaultValue = isRequired ? "" : flow.memory[name];
  const isJson = typeof defaultValue !== "string";
  const defaultText = isJson ? JSON.stringify(defaultValue) : defaultValue;
  const label = formatLabel(name, isRequired);
  const control = createTextArea(label, { rows: 1, required: isRequired });
  control.value = defaultText;
  persistDraft(control, `flow ${flow.name} value ${name}`);

  function readValue() {
    try {
      return isJson ? JSON.parse(control.value) : control.value;
    } catch {
      throw new Error(`${name} must be JSON, such as ${defaultText.slice(0, 100)}.`);
    }
  }
  return { name, element: createField(label, control), readValue };
}

function createFlowForm(flow, serviceInfo) {
  const textInput = createElement("textarea", { rows: 3, dir: "auto", required: flow.needs_text });
  persistDraft(textInput, `flow ${flow.name} text`);
  const valueNames = new Set([...flow.inputs, ...Object.keys(flow.memory)]);
  const valueFields = [...valueNames].map((name) => createValueField(flow, name));
  const filePicker = createAttachmentPicker(serviceInfo, `flow ${flow.name} files`);
  const imagePicker = createAttachmentPicker(
    { ...serviceInfo, max_file_bytes: serviceInfo.max_image_bytes },
    `flow ${flow.name} images`,
    { label: "Add images", accept: "image/*" },
  );
  const startRun = createRunStarter();

  async function startFlow() {
    const memory = Object.fromEntries(valueFields.map(({ name, readValue }) => [name, readValue()]));
    const imageIds = await imagePicker.getUploadIds();
    const run = await startRun(`flows/${encodeURIComponent(flow.name)}/runs`, {
      input: { text: textInput.value, memory, image_uploads: imageIds },
      uploads: await filePicker.getUploadIds(),
    });
    for (const id of imageIds) deleteResource(`uploads/${id}`).catch(() => {}); // The run has its own copy.
    filePicker.clear();
    imagePicker.clear();
    setDraft(textInput, "");
    location.hash = getRunHash(run);
  }

  const runButton = createElement(".buttons", createElement("button.primary", "Run"));
  const form = createElement(
    "form.box.flow-form",
    { onsubmit: createActionHandler(startFlow), "aria-label": flow.name },
    createElement("h2", flow.name),
    flow.description && createElement("p.muted", flow.description),
    createElement("small", `Steps: ${flow.step_names.join(" → ")}`),
    createField(formatLabel("Text", flow.needs_text), textInput),
    createElement(
      ".flow-values",
      valueFields.map((field) => field.element),
    ),
    filePicker.list,
    imagePicker.list,
    createElement(".row", filePicker.button, imagePicker.button, runButton),
  );
  return filePicker.acceptDrops(form);
}
