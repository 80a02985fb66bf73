// Client for the service's API. The token is stored per origin and sent as a header, since cookies are shared
// across ports.

export const tokenStore = {
  get: () => localStorage.getItem("token") ?? "",
  set: (value) => localStorage.setItem("token", value),
};

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const UNREACHABLE_MESSAGE = "The service cannot be reached. Is it still running?";

async function sendRequest(method, path, { body, headers, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`v1/${path}`, {
    method,
    signal,
    body: isJson ? JSON.stringify(body) : body,
    headers: {
      Authorization: `Bearer ${tokenStore.get()}`,
      ...(isJson && { "Content-Type": "application/json" }),
      ...headers,
    },
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(UNREACHABLE_MESSAGE);
  });
  if (response.ok) return response;
  throw createResponseError(response.status, await response.json().catch(() => null));
}

function createResponseError(status, body) {
  if (status === 401) dispatchEvent(new Event("locked"));
  return Object.assign(new Error(body?.detail ?? `The service answered ${status}.`), { status });
}

const parseJson = (response) => (response.status === 204 ? null : response.json());
export const getJson = (path, signal) => sendRequest("GET", path, { signal }).then(parseJson);
export const postJson = (path, body, options) => sendRequest("POST", path, { body, ...options }).then(parseJson);
export const deleteResource = (path) => sendRequest("DELETE", path);

/** Returns whether the service accepts `token`. Unlike other requests, a refusal does not show the login form. */
export async function isTokenValid(token) {
  const response = await fetch("v1/service", { headers: { Authorization: `Bearer ${token}` } }).catch(() => null);
  return Boolean(response?.ok);
}

/** Returns a function (path, body) that starts a run. Calls with the same body share an Idempotency-Key. */
export function createRunStarter() {
  let previousRequest, key;
  return (path, body) => {
    const request = JSON.stringify([path, body]);
    if (request !== previousRequest) key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    previousRequest = request;
    return postJson(path, body, { headers: { "Idempotency-Key": key } });
  };
}

/** Uploads `file` and passes the completed fraction to `onProgress`, which fetch cannot report. */
export function uploadFile(file, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `v1/uploads?${new URLSearchParams({ name: file.name })}`);
    request.setRequestHeader("Authorization", `Bearer ${tokenStore.get()}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onload = () =>
      request.status === 201
        ? resolve(request.response)
        : reject(createResponseError(request.status, request.response));
    request.onerror = () => reject(new Error("It could not be read, or the service cannot be reached."));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

/** Saves the response to `path` under the file name that the service gives it. */
export async function downloadFile(path) {
  const response = await sendRequest("GET", path);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** Passes each event of a run to `onEvent` until it ends. After a disconnect, resumes from `cursor.lastEventId`. */
export async function followRunEvents(runId, cursor, signal, onEvent) {
  while (!signal.aborted) {
    try {
      const response = await sendRequest("GET", `runs/${runId}/events`, {
        headers: { "Last-Event-ID": cursor.lastEventId },
        signal,
      });
      for await (const event of parseEventStream(response)) {
        cursor.lastEventId = event.seq ?? cursor.lastEventId;
        onEvent(event);
        if (event.type === "end") return;
      }
    } catch (error) {
      if (signal.aborted || [401, 404].includes(error.status)) return;
    }
    onEvent({ type: "disconnected" });
    await sleep(1000);
  }
}

// Parses the SSE stream by hand, because EventSource cannot send an Authorization header.
async function* parseEventStream(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}
