// The application shell: routes from the URL fragment to a view.

import { createAssistantView } from "./assistant.js";
import { createDeletionView } from "./deletion.js";
import { createButton, createElement } from "./dom.js";
import { createFlowsView } from "./flows.js";
import { adoptLinkToken, createLoginView } from "./login.js";
import { createMemoryView } from "./memory.js";
import { refreshRunList } from "./run-list.js";
import { createRunView } from "./run.js";
import { createStartView } from "./start.js";

const VIEWS = {
  runs: createRunView,
  flows: createFlowsView,
  assistant: createAssistantView,
  memory: createMemoryView,
  deleted: createDeletionView,
};
const [mainElement, menuButton] = [document.querySelector("main"), document.querySelector("#menu")];
let viewController = new AbortController();

async function renderRoute() {
  await adoptLinkToken();
  viewController.abort();
  const { signal } = (viewController = new AbortController());
  const [, viewName, resourceId] = location.hash.split("/");
  document.body.classList.remove("locked");
  closePanels("dialog");
  document.title = "BabyAGI";
  menuButton.ariaExpanded = "false";
  refreshRunList();
  try {
    const view = await (Object.hasOwn(VIEWS, viewName) ? VIEWS[viewName] : createStartView)(signal, resourceId);
    if (signal.aborted) return;
    mainElement.replaceChildren(view);
    scrollTo(0, 0);
    (mainElement.querySelector("[autofocus]") ?? mainElement).focus({ preventScroll: true });
  } catch (error) {
    if (signal.aborted) return;
    mainElement.replaceChildren(
      createElement(".view", createElement("h1", error.message), createButton("Try again", renderRoute)),
    );
  }
}

function showLogin() {
  if (document.body.classList.contains("locked")) return;
  viewController.abort();
  document.body.classList.add("locked");
  closePanels("dialog");
  mainElement.replaceChildren(createLoginView(renderRoute));
  mainElement.querySelector("input").focus();
}

function closePanels(selector) {
  for (const dialog of document.querySelectorAll(selector)) dialog.close();
}

/** Prevents a file that is dropped outside a picker from replacing the page. */
function ignoreFileDrop(event) {
  if (event.defaultPrevented || !event.dataTransfer.types.includes("Files") || event.target.type === "file") return;
  event.preventDefault();
  event.dataTransfer.dropEffect = "none";
}

menuButton.onclick = () => (menuButton.ariaExpanded = String(menuButton.ariaExpanded !== "true"));
document.querySelector("#navigation").onclick = (event) =>
  event.target.closest("a") && (menuButton.ariaExpanded = "false");
document.querySelector("#skip").onclick = () => mainElement.focus();
addEventListener("keydown", (event) => event.key === "Escape" && closePanels("dialog:not(:modal)"));
addEventListener("dragover", ignoreFileDrop);
addEventListener("hashchange", renderRoute);
addEventListener("locked", showLogin);
addEventListener("runs-changed", refreshRunList);
setInterval(() => document.hidden || refreshRunList(), 3000);
renderRoute();
