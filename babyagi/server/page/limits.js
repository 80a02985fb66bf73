// Inputs for a run's limits, and the panel that resumes a run under new ones.

import { getJson } from "./api.js";
import { createActionHandler, createElement, createField, openPanel } from "./dom.js";
import { formatSentence } from "./format.js";

const LIMIT_LABELS = {
  budget: "Budget, $",
  max_tasks: "Most tasks",
  max_searches: "Most searches",
  max_tokens: "Most unpriced tokens",
  max_minutes: "Most local minutes",
};

/** Creates a number input for the limit `name`. An empty value leaves the limit unchanged. */
export function createLimitInput(name, current, maximum) {
  const step = ["budget", "max_minutes"].includes(name) ? "any" : 1;
  return createElement("input", { name, type: "number", min: 0, max: maximum, step, placeholder: String(current) });
}

export function readLimits(form) {
  const filledInputs = [...form.querySelectorAll("[type=number]")].filter((input) => input.value);
  return Object.fromEntries(filledInputs.map((input) => [input.name, input.valueAsNumber]));
}

/** Passes new limits to `resumeRun`. If the run stopped at one, a higher value for it is required, and suggested. */
export async function openResumePanel(run, resumeRun) {
  const maxLimits = (await getJson("service")).limits;
  const reachedName = run.reached_limit;
  const explanation = run.status === "partial" && createElement("p", formatSentence(run.reason));
  if (reachedName && run.limits[reachedName] >= maxLimits[reachedName]) {
    const flag = createElement("code", `--${reachedName.replace("_", "-")}`);
    const advice = createElement("p", "That is the service's own limit. Start it with a higher ", flag, " to go on.");
    return openPanel("Resume", createElement(".stack", explanation, advice));
  }

  function createLimitField(name) {
    const [current, maximum] = [run.limits[name], maxLimits[name]];
    const input = createLimitInput(name, current, maximum);
    if (name === reachedName) {
      Object.assign(input, { required: true, autofocus: true, value: Math.min(maximum, 2 * current || maximum) });
      input.oninput = () =>
        input.setCustomValidity(input.valueAsNumber > current ? "" : `Enter more than ${current}.`);
    }
    return createField(`${LIMIT_LABELS[name]} (up to ${maximum.toLocaleString()})`, input);
  }

  const onsubmit = createActionHandler(async ({ target }) => {
    await resumeRun(readLimits(target));
    dialog.close();
  });
  const form = createElement(
    "form.stack",
    { onsubmit },
    explanation,
    createElement("p.muted", "No finished step is paid for again. A blank limit stays as it is."),
    Object.keys(LIMIT_LABELS).map(createLimitField),
    createElement("button.primary", { autofocus: !reachedName }, "Go on"),
  );
  const dialog = openPanel("Resume", form);
}
