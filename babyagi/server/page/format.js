// Formats numbers, times and states for display.

export const RUN_STATUS_LABELS = {
  new: "Starting",
  running: "Running",
  finished: "Finished",
  partial: "Stopped early",
  failed: "Failed",
  interrupted: "Stopped",
  crashed: "Crashed",
};
export const TASK_STATE_LABELS = {
  pending: "Waiting",
  running: "Running",
  done: "Done",
  failed: "Failed",
  dropped: "Dropped",
  interrupted: "Stopped",
  unstarted: "Not started",
};

const TOOL_ACTIVITY_LABELS = {
  web_search: "Searching for",
  search_files: "Searching the files for",
  read_page: "Reading",
  show_file: "Reading",
  write_file: "Writing",
  edit_file: "Editing",
  download: "Downloading",
  calculate: "Calculating",
};

export function describeToolCall({ tool, arguments: toolArguments }) {
  const firstArgument = Object.values(toolArguments ?? {})[0] ?? "";
  const activity = Object.hasOwn(TOOL_ACTIVITY_LABELS, tool) ? TOOL_ACTIVITY_LABELS[tool] : tool;
  const subject = typeof firstArgument === "string" ? firstArgument : JSON.stringify(firstArgument);
  return `${activity} ${subject}`.slice(0, 200);
}

/** Returns a key of TASK_STATE_LABELS. The journal keeps a task "running" after its run stops, to resume it. */
export function getTaskState({ state }, run) {
  return isActive(run) ? state : ({ running: "interrupted", pending: "unstarted" }[state] ?? state);
}

export const getRunHash = ({ kind, id }) =>
  `#/${kind === "assistant" ? "assistant" : "runs"}/${encodeURIComponent(id)}`;
export const formatSentence = (text) => `${capitalize(text).replace(/\.$/, "")}.`;
export const getStatusLabel = (run) => (run.waiting ? "Waiting for you" : RUN_STATUS_LABELS[run.status]);
export const getStatusClass = (run) => (run.waiting ? "awaiting-approval" : run.status);
export const isActive = (run) => run.status === "new" || run.status === "running";
export const formatDollars = (amount) =>
  `$${amount.toFixed(amount && amount < 0.01 ? 4 : amount && amount < 0.1 ? 3 : 2)}`;
export const formatCount = (number, singular, plural = `${singular}s`) =>
  `${number.toLocaleString()} ${number === 1 ? singular : plural}`;
export const joinDetails = (...parts) => parts.filter(Boolean).join(" · ");
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function formatBytes(byteCount) {
  if (byteCount < 1e6) return `${Math.ceil(byteCount / 1e3)} kB`;
  return `${(byteCount / 1e6).toLocaleString([], { maximumFractionDigits: 1 })} MB`;
}

export function formatDuration({ started, ended }) {
  if (!started || !ended) return "";
  const seconds = ended - started;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

export const formatElapsed = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function formatTimestamp(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}
