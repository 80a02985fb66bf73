// The commands that this page offers to the assistant, and the form that confirms a pending call.

import { LOCK_MILLISECONDS, renderApprovalDetails } from "./approval.js";
import { createButton, createElement } from "./dom.js";

const declareStringArgument = (name) => ({ name, type: "string" });
// Each command needs a click on its `label` button, since a prompt injection could make the model call it.
const COMMANDS = {
  copy_to_clipboard: {
    label: "Copy",
    declaration: {
      description: "Puts text on the user's clipboard.",
      arguments: [declareStringArgument("text")],
      triggers: ["copy", "clipboard"],
    },
    run: ({ text }) => navigator.clipboard.writeText(text),
  },
  save_file: {
    label: "Save",
    declaration: {
      description: "Saves text as a file in the user's downloads.",
      arguments: [declareStringArgument("name"), declareStringArgument("text")],
      triggers: ["save", "file", "download"],
    },
    run({ name, text }) {
      const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
      createElement("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    },
  },
};

export const COMMAND_DECLARATIONS = Object.entries(COMMANDS).map(([name, { declaration }]) => ({
  name,
  ...declaration,
}));

async function runCommand(command, commandArguments) {
  try {
    await command.run(commandArguments);
    return {};
  } catch (error) {
    return { error: error.message || "It failed." };
  }
}

/** Renders the buttons that pass the outcome of `call` to `resolveCall`. */
export function renderPendingCall(call, resolveCall) {
  const isApproval = call.kind === "approval";
  const command = !isApproval && Object.hasOwn(COMMANDS, call.command) && COMMANDS[call.command];
  const heading =
    command || isApproval ? `Allow ${call.command}?` : `Waiting for another client to run ${call.command}`;
  const argumentTexts = Object.entries(call.arguments).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  const form = createElement(
    "section.box.approval",
    createElement("h2", heading),
    (call.details || argumentTexts.length) &&
      renderApprovalDetails(call.details ? { details: call.details } : { arguments: argumentTexts }),
    createElement(
      ".buttons",
      createButton("Refuse", () => resolveCall({ error: "the user said no" })),
      isApproval && createButton("Allow", () => resolveCall({ value: true }), ".primary"),
      command &&
        createButton(command.label, async () => resolveCall(await runCommand(command, call.arguments)), ".primary"),
    ),
  );
  // Disabled at first, so that a click meant for the previous call cannot answer this one.
  const fieldset = createElement("fieldset.approvals", { disabled: true }, form);
  setTimeout(() => (fieldset.disabled = false), LOCK_MILLISECONDS);
  return fieldset;
}
