// The sidebar's list of runs, and today's spend.

import { getJson } from "./api.js";
import { createButton, createElement, createMeter, reconcileChildren, renderIfChanged } from "./dom.js";
import { formatDollars, formatTimestamp, getRunHash, getStatusClass, getStatusLabel, joinDetails } from "./format.js";

const RUNS_PER_PAGE = 30;
const [links, footer] = [createElement("div"), createElement("div")];
let pageCount = 1;
document.querySelector("#runs").append(links, footer);

export async function refreshRunList() {
  if (document.body.classList.contains("locked")) return;
  const loadPage = (_, page) => getJson(`runs?limit=${RUNS_PER_PAGE}&offset=${page * RUNS_PER_PAGE}`);
  const responses = await Promise.all([getJson("service"), ...Array.from({ length: pageCount }, loadPage)]).catch(
    () => null,
  );
  if (!responses) return; // The current view reports the error.
  const [{ spent_today: spentToday, daily_budget: dailyBudget }, ...runPages] = responses;
  const runs = [...new Map(runPages.flat().map((run) => [run.id, run])).values()];
  reconcileChildren(links, runs, createRunLink, updateRunLink);
  renderIfChanged(footer, { isEmpty: !runs.length, hasMore: runPages.at(-1).length === RUNS_PER_PAGE }, renderFooter);
  renderIfChanged(document.querySelector("#daily-spend"), [spentToday, dailyBudget], () =>
    createMeter("Today", spentToday, dailyBudget, `${formatDollars(spentToday)} of ${formatDollars(dailyBudget)}`),
  );
  for (const anchor of document.querySelectorAll("nav a")) {
    anchor.ariaCurrent = anchor.hash === (location.hash || "#/") ? "page" : null;
  }
}

function renderFooter({ isEmpty, hasMore }) {
  function loadOlderRuns() {
    pageCount++;
    return refreshRunList();
  }
  return [isEmpty && createElement("p.muted", "None yet."), hasMore && createButton("Older runs", loadOlderRuns)];
}

function createRunLink(run) {
  return createElement(
    "a",
    { href: getRunHash(run) },
    createElement("i.dot"),
    createElement("span", { dir: "auto" }),
    createElement("small"),
  );
}

function updateRunLink(link, run) {
  const details = joinDetails(getStatusLabel(run), formatTimestamp(run.created), run.cost && formatDollars(run.cost));
  link.className = getStatusClass(run);
  link.title = run.title.slice(0, 400);
  renderIfChanged(link.querySelector("span"), run.title.slice(0, 200), (text) => text);
  renderIfChanged(link.querySelector("small"), details, (text) => text);
}
