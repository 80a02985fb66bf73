// DOM helpers. Strings are always inserted as text nodes, which prevents HTML injection.

/** Creates an element from "tag.class", optional properties, and children: createElement("a.chip", {href}, "text"). */
export function createElement(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flattenChildren(children));
  return element;
}

const flattenChildren = (children) => children.flat(Infinity).filter(Boolean);
const renderedSignatures = new WeakMap();

/** Replaces the children of `container` with `build(data)` if `data` has changed. Restores the focus by data-key. */
export function renderIfChanged(container, data, build) {
  const signature = JSON.stringify(data);
  if (renderedSignatures.get(container) === signature) return;
  renderedSignatures.set(container, signature);
  const focusedKey = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...flattenChildren([build(data)]));
  if (focusedKey) container.querySelector(`[data-key="${CSS.escape(focusedKey)}"]`)?.focus({ preventScroll: true });
}

const childKeys = new WeakMap();

/**
 * Makes the children of `container` match `items` by their `id`, calling `create(item)` for each new one and
 * `update(element, item)` for all. A kept child is not replaced, so it loses no click, focus or typed text.
 */
export function reconcileChildren(container, items, create, update) {
  const ids = new Set(items.map((item) => item.id));
  const keptChildren = new Map();
  for (const child of [...container.children]) {
    if (ids.has(childKeys.get(child))) keptChildren.set(childKeys.get(child), child);
    else child.remove();
  }
  let nextChild = container.firstChild;
  for (const item of items) {
    const child = keptChildren.get(item.id) ?? create(item);
    childKeys.set(child, item.id);
    if (child === nextChild) nextChild = child.nextSibling;
    else container.insertBefore(child, nextChild);
    update?.(child, item);
  }
}

/** Wraps `html`, which the service rendered from Markdown with all text escaped. No other code sets innerHTML. */
export function createProse(html) {
  const element = createElement(".prose", { dir: "auto" });
  element.innerHTML = html;
  for (const anchor of element.querySelectorAll("a:not(.cite)")) {
    anchor.replaceWith(createLink(anchor.getAttribute("href"), [...anchor.childNodes]));
  }
  return element;
}

export function createLink(url, label = url) {
  if (!/^https?:\/\//i.test(url)) return createElement("span", label);
  return createElement("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, label);
}

export function showToast(text, kind = "note") {
  document.querySelector(".toast")?.remove();
  const toastElement = createElement(
    `.toast.${kind}`,
    { role: kind === "error" ? "alert" : "status", onclick: () => toastElement.remove() },
    text,
  );
  (document.querySelector("dialog[open]") ?? document.body).append(toastElement);
  setTimeout(() => toastElement.remove(), kind === "error" ? 10000 : 3000);
}

export function showError(error) {
  if (error.name !== "AbortError") showToast(error.message, "error");
}

/**
 * Returns an event listener that runs `handler` and shows its error. It ignores events while `handler` is pending, and
 * the second click of a double click, which may land on a control that has replaced the first one.
 */
export function createActionHandler(handler) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy || event.detail > 1) return;
    isBusy = true;
    const element = event.currentTarget;
    element.setAttribute("aria-busy", "true");
    try {
      await handler(event);
    } catch (error) {
      showError(error);
    }
    element.removeAttribute("aria-busy");
    isBusy = false;
  };
}

export const createButton = (label, handler, classes = "") =>
  createElement(
    `button${classes}`,
    { type: "button", "data-key": label, onclick: createActionHandler(handler) },
    label,
  );

export const createField = (label, control) => createElement("label.field", createElement("span", label), control);

/** Creates a textarea in which Enter submits the form, and Shift+Enter inserts a newline. */
export function createTextArea(label, properties) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  return createElement("textarea", { "aria-label": label, dir: "auto", required: true, onkeydown, ...properties });
}

/** Opens a side panel, which closes on Escape or a backdrop click. */
export function openPanel(label, content, { className, isModal = true } = {}) {
  const onclick = (event) => event.target === dialog && dialog.close();
  const closeButton = createButton("Close", () => dialog.close());
  const drawer = createElement(
    ".drawer",
    createElement("header", createElement("span.label", label), closeButton),
    content,
  );
  const dialog = createElement(
    "dialog",
    { class: className, "aria-label": label, onclick, onclose: () => dialog.remove() },
    drawer,
  );
  document.body.append(dialog);
  if (isModal) dialog.showModal();
  else dialog.show();
  return dialog;
}

export function createMeter(label, value, max, text) {
  return createElement(
    ".meter",
    createElement("span", label),
    createElement("b", text),
    createElement("progress", { value, max: max || 1, "aria-label": label }),
  );
}
