// Deletes a run, and names the runs that still hold copies of its results.

import { deleteResource, getJson } from "./api.js";
import { createElement } from "./dom.js";
import { formatCount, getRunHash } from "./format.js";

export async function confirmAndDeleteRun(runId) {
  if (!confirm("Delete this run, with its report, attached files, sources and memories?")) return;
  const copyRunIds = (await deleteResource(`runs/${runId}`)).headers.get("Runs-With-Copies")?.split(", ");
  location.replace(copyRunIds ? `#/deleted/${copyRunIds.join(",")}` : "#/");
}

/** Creates the view that follows a deletion. `copyRunIds` is separated by commas. */
export async function createDeletionView(signal, copyRunIds = "") {
  function loadRun(runId) {
    return getJson(`runs/${encodeURIComponent(runId)}`, signal).catch((error) => {
      if (error.status !== 404) throw error;
    });
  }
  const runs = (await Promise.all(copyRunIds.split(",").filter(Boolean).map(loadRun))).filter(Boolean);
  const renderItem = (run) =>
    createElement("li", createElement("a", { href: getRunHash(run), dir: "auto" }, run.title.slice(0, 200)));
  return createElement(
    ".view",
    createElement("h1", "The run is deleted"),
    runs.length && [
      createElement(
        "p",
        `Copies of its results remain in ${formatCount(runs.length, "other run")}. `,
        "To remove that text too, delete:",
      ),
      createElement("ul", runs.map(renderItem)),
    ],
  );
}
