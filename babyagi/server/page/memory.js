// The memory view: searches and forgets the results of earlier runs.

import { deleteResource, getJson } from "./api.js";
import { renderResult } from "./citations.js";
import { createActionHandler, createButton, createElement, renderIfChanged } from "./dom.js";
import { persistDraft } from "./drafts.js";
import { formatTimestamp, getRunHash } from "./format.js";

const MAX_RESULT_COUNT = 20;

export async function createMemoryView(signal) {
  const queryInput = createElement("input", {
    type: "search",
    "aria-label": "Search memory",
    placeholder: "Search by meaning",
    maxlength: 2000,
    autofocus: true,
  });
  persistDraft(queryInput, "memory search");
  const statusArea = createElement("div", { role: "status" });
  const results = createElement("div", { "aria-live": "polite" });

  async function searchMemory() {
    const parameters = new URLSearchParams({ query: queryInput.value, limit: MAX_RESULT_COUNT });
    const memories = await getJson(`memory?${parameters}`, signal);
    renderIfChanged(results, memories, () =>
      memories.length
        ? memories.map((memory) => renderMemory(memory, () => forgetMemory(memory)))
        : createElement("p.muted", "Nothing is stored yet. Each task's result is kept here."),
    );
  }

  async function forgetMemory({ id, task }) {
    if (!confirm(`Forget the result of “${task}”? No later run will recall it.`)) return;
    const { runs: runIds } = await (await deleteResource(`memory/${id}`)).json();
    const runs = await Promise.all(runIds.slice(0, MAX_RESULT_COUNT).map((runId) => getJson(`runs/${runId}`)));
    const links = runs.map((run) =>
      createElement("li", createElement("a", { href: getRunHash(run) }, run.title.slice(0, 120))),
    );
    if (runIds.length > runs.length) links.push(createElement("li", `and ${runIds.length - runs.length} more`));
    const text = `Forgot “${task}”. Its text remains in these runs, until you delete them:`;
    statusArea.replaceChildren(createElement(".box", createElement("p", text), createElement("ul", links)));
    queryInput.focus();
    await searchMemory();
  }

  // A saved query that fails must not hide the input in which it can be changed.
  await searchMemory().catch((error) => results.append(createElement("p.error-text", error.message)));
  return createElement(
    ".view",
    createElement("h1", "Memory"),
    createElement("p.muted", "What earlier tasks found out."),
    createElement(
      "form.bar",
      { onsubmit: createActionHandler(searchMemory) },
      queryInput,
      createElement("button", "Search"),
    ),
    statusArea,
    results,
  );
}

function renderMemory({ run, objective, task, html, sources, time }, onForget) {
  return createElement(
    "article.box",
    { dir: "auto" },
    createElement("h2", task),
    createElement(".excerpt", renderResult(html, sources)),
    createElement(
      "small",
      createElement("a", { href: getRunHash({ id: run }) }, objective.slice(0, 120)),
      ` · ${formatTimestamp(time)} · `,
      createButton("Forget", onForget, ".link-button"),
    ),
  );
}
