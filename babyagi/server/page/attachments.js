// The attachment picker: uploads the files that are chosen, dropped or pasted, and lists them with their progress.

import { deleteResource, uploadFile } from "./api.js";
import { createElement, showToast } from "./dom.js";
import { formatBytes } from "./format.js";

const entriesByDraftKey = new Map(); // Outlives a view, so that uploads survive navigation.

/**
 * Creates a picker. `serviceInfo` is the response of GET /v1/service, and `draftKey` identifies the form.
 *
 * Place its `button` and `list` in a form, and pass the form to `acceptDrops`. On submit, send
 * `await getUploadIds()` as `uploads`, and call `clear()` once the request is accepted.
 */
export function createAttachmentPicker(
  serviceInfo,
  draftKey,
  { label = "Attach files", accept, isSingle, onChange } = {},
) {
  const { max_file_bytes: maxFileBytes, max_files_per_run: maxFileCount } = serviceInfo;
  if (!entriesByDraftKey.has(draftKey)) entriesByDraftKey.set(draftKey, new Set());
  const entries = Object.assign(entriesByDraftKey.get(draftKey), { onChange });
  const list = createElement(
    "ul.unstyled-list.attachments",
    { "aria-live": "polite" },
    [...entries].map((entry) => entry.element),
  );
  const limitText = `Up to ${isSingle ? "" : `${maxFileCount} files of `}${formatBytes(maxFileBytes)}`;
  const input = createElement("input", { type: "file", hidden: true, multiple: !isSingle, accept });
  input.onchange = () => {
    addFiles([...input.files]);
    input.value = "";
  };
  const button = createElement(
    "span.attach",
    createElement("button", { type: "button", title: limitText, onclick: () => input.click() }, label),
    createElement("small", limitText),
    input,
  );

  function addFiles(files) {
    if (isSingle && files.length) removeFiles();
    if (entries.size + files.length > maxFileCount) {
      return showToast(`At most ${maxFileCount} files can be attached, not ${entries.size + files.length}.`, "error");
    }
    for (const file of files) {
      const entry = createEntry(file, maxFileBytes, () => entries.delete(entry) && entries.onChange?.());
      entries.add(entry);
      list.append(entry.element);
    }
    onChange?.();
  }

  /** Removes every file, and deletes its upload. */
  function removeFiles() {
    entries.forEach((entry) => entry.remove());
  }

  /** Attaches the files that are dropped on `target` or pasted into it, while the picker is visible. */
  function acceptDrops(target) {
    const hasFiles = (event) => event.dataTransfer.types.includes("Files") && button.checkVisibility();
    target.addEventListener("dragover", (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      target.classList.add("drop-target");
    });
    target.addEventListener("dragleave", () => target.classList.remove("drop-target"));
    target.addEventListener("drop", (event) => {
      target.classList.remove("drop-target");
      if (event.defaultPrevented || !hasFiles(event)) return;
      event.preventDefault();
      addFiles([...event.dataTransfer.files]);
    });
    target.addEventListener("paste", (event) => {
      const { files, types } = event.clipboardData;
      // Office programs put a picture of copied text on the clipboard, beside the text.
      if (event.defaultPrevented || !files.length || types.includes("text/plain") || !button.checkVisibility()) return;
      event.preventDefault();
      addFiles([...files]);
    });
    return target;
  }

  /** Waits for the uploads in progress. Rejects if one has failed, so that no run starts without a chosen file. */
  async function getUploadIds() {
    for (const entry of entries) await entry.completion;
    const failedEntry = [...entries].find((entry) => !entry.uploadId);
    if (failedEntry) throw new Error(`${failedEntry.name} was not uploaded. Remove it, or attach it again.`);
    return [...entries].map((entry) => entry.uploadId);
  }

  function clear() {
    entries.clear();
    list.replaceChildren();
  }

  return { button, list, acceptDrops, getUploadIds, clear, removeFiles };
}

function createEntry(file, maxFileBytes, onRemove) {
  const controller = new AbortController();
  const progress = createElement("progress", { value: 0, "aria-label": `Uploading ${file.name}` });
  const detail = createElement("small", formatBytes(file.size));
  const removeButton = createElement(
    "button",
    { type: "button", "aria-label": `Remove ${file.name}`, onclick: remove },
    "×",
  );
  const element = createElement(
    "li",
    createElement("span", { dir: "auto" }, file.name),
    detail,
    removeButton,
    progress,
  );
  const entry = { name: file.name, element, remove, uploadId: null };

  function remove() {
    controller.abort();
    element.remove();
    onRemove();
    if (entry.uploadId) deleteResource(`uploads/${entry.uploadId}`).catch(() => {}); // Otherwise it expires.
  }

  async function sendFile() {
    try {
      if (file.size > maxFileBytes) throw new Error(`It is over the limit of ${formatBytes(maxFileBytes)}.`);
      entry.uploadId = (await uploadFile(file, (fraction) => (progress.value = fraction), controller.signal)).id;
    } catch (error) {
      element.classList.add("failed");
      detail.textContent = error.message;
    }
    progress.remove();
  }

  entry.completion = sendFile();
  return entry;
}

/** Renders the `attachments` of a run. */
export function renderAttachments(attachments) {
  const items = attachments.map(({ name, size_bytes: sizeBytes }) =>
    createElement("li", createElement("span", { dir: "auto" }, name), createElement("small", formatBytes(sizeBytes))),
  );
  return items.length && createElement("ul.unstyled-list.attachments", { "aria-label": "Attached files" }, items);
}
