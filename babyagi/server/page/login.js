// Takes the service's token from a link or from the login form.

import { isTokenValid, tokenStore } from "./api.js";
import { createActionHandler, createElement, createField, showToast } from "./dom.js";

const extractToken = (link) => new URLSearchParams(link.split("#")[1]).get("token");

/** Stores the token in the page's URL and removes it from there. A refused token does not replace a valid one. */
export async function adoptLinkToken() {
  const token = extractToken(location.hash);
  if (!token) return;
  history.replaceState(null, "", "#/");
  const storedToken = tokenStore.get();
  if (storedToken && token !== storedToken && !(await isTokenValid(token)) && (await isTokenValid(storedToken))) {
    showToast("That link's token is out of date, so the saved one is used.");
  } else {
    tokenStore.set(token);
  }
}

export function createLoginView(onLogin) {
  const input = createElement("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const onsubmit = createActionHandler(() => {
    tokenStore.set(extractToken(input.value.trim()) ?? input.value.trim());
    return onLogin();
  });
  return createElement(
    "form.view.landing",
    { onsubmit },
    createElement("h1", tokenStore.get() ? "That token was not accepted" : "This service needs its token"),
    createElement(
      "p.muted",
      "Open the link that ",
      createElement("code", "babyagi serve"),
      " printed, or paste the link or its token here.",
    ),
    createElement(".row", createField("Token", input), createElement("button.primary", "Open")),
  );
}
