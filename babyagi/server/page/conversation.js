// The client of one conversation. It sends requests, and polls while the service works or cannot be reached.

import { getJson, postJson, sleep } from "./api.js";

const POLL_INTERVAL_MILLISECONDS = 500;
const EMPTY_CONVERSATION = { state: "ready", exchanges: [], notices: [], attachments: [], cost: 0 };

/** Creates the client of the conversation `id`, or of a new one. `onChange` is called when its fields change. */
export async function createConversationClient(id, signal, onChange) {
  const client = {
    conversation: id ? await getJson(`conversations/${id}`, signal) : EMPTY_CONVERSATION,
    connectionError: "",
    isRequesting: false,
    isWorking: () => client.isRequesting || client.conversation.state === "working",
    openConversation,
    loadConversation,
    postRequest,
  };
  let responseCount = 0;
  let isPolling = false;

  function acceptResponse(conversation) {
    responseCount++;
    Object.assign(client, { conversation, connectionError: "" });
    onChange();
  }

  async function openConversation(setup) {
    acceptResponse(await postJson("conversations", setup));
  }

  async function loadConversation() {
    const initialResponseCount = responseCount;
    try {
      const conversation = await getJson(`conversations/${client.conversation.id}`);
      if (responseCount === initialResponseCount) acceptResponse(conversation); // Otherwise it may be outdated.
    } catch (error) {
      if (responseCount !== initialResponseCount) return;
      client.connectionError = error.message;
      onChange();
    }
  }

  async function pollConversation() {
    if (isPolling) return;
    isPolling = true;
    while (!signal.aborted && (client.isWorking() || client.connectionError)) {
      await sleep(POLL_INTERVAL_MILLISECONDS * (client.connectionError ? 2 : 1));
      await loadConversation();
    }
    isPolling = false;
    dispatchEvent(new Event("runs-changed"));
  }

  /** Posts to a route that advances the conversation. After an error, it reloads the conversation and rejects. */
  async function postRequest(route, body) {
    client.isRequesting = true;
    onChange();
    pollConversation();
    try {
      acceptResponse(await postJson(`conversations/${client.conversation.id}/${route}`, body));
    } catch (error) {
      await loadConversation();
      throw error;
    } finally {
      client.isRequesting = false;
      onChange();
    }
  }

  pollConversation();
  return client;
}
