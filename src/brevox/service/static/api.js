// Calls to the service, with the token if it asks for one.

import { find, html } from "./dom.js";

const TOKEN_KEY = "brevox-token";
let signingIn = null;

export const service = { limits: null };

export class Refusal extends Error {
  constructor({ error, detail }) {
    super(detail);
    this.code = error;
  }
}

export async function send(method, path, body) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN_KEY);
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(path, { method, headers, body }).catch(() => {
      throw new Error("The service does not answer. Check that brevox serve is still running.");
    });
    if (response.status !== 401) return response;
    if (token === sessionStorage.getItem(TOKEN_KEY)) await (signingIn ??= signIn(Boolean(token)));
  }
}

export async function call(method, path, fields = {}) {
  const response = await (method === "POST"
    ? send(method, path, asForm(fields))
    : send(method, `${path}?${new URLSearchParams(fields)}`));
  if (response.status === 204) return null;
  const answer = await response.json().catch(() => ({
    detail: `The service answered with status ${response.status}.`,
  }));
  if (!response.ok) throw new Refusal(answer);
  return answer;
}

function asForm(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  const size = Object.values(fields).reduce((sum, value) => sum + (value.size ?? 0), 0);
  const limit = service.limits?.upload_bytes ?? Infinity;
  if (size > limit) {
    throw new Error(`That is more than the ${limit / 1e6} MB the service takes. Use less audio.`);
  }
  return form;
}

export function openSocket(path) {
  const url = new URL(path, document.baseURI);
  url.protocol = url.protocol.replace("http", "ws");
  const token = sessionStorage.getItem(TOKEN_KEY) ?? "";
  const hex = [...token].map((letter) => letter.charCodeAt(0).toString(16)).join("");
  return new WebSocket(url, token ? ["brevox", `bearer.${hex}`] : ["brevox"]);
}

function signIn(wasWrong) {
  const dialog = html(
    "dialog",
    { id: "sign-in", "aria-labelledby": "sign-in-title" },
    html(
      "form",
      { method: "dialog", class: "stack" },
      html("h2", { id: "sign-in-title" }, "This service needs its token"),
      html("p", {}, "Ask whoever started it. The token stays in this tab until you close it."),
      html(
        "label",
        { class: "field" },
        "Token",
        html("input", { type: "password", required: "", pattern: "\\s*[!-~]+\\s*" }),
      ),
      html("p", { class: "problem", role: "alert" }, wasWrong ? "That is not the token." : ""),
      html("div", { class: "actions" }, html("button", { class: "primary" }, "Continue")),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve, reject) => {
    let token = null;
    dialog.addEventListener("submit", () => (token = find("input", dialog).value.trim()));
    dialog.addEventListener("close", () => {
      dialog.remove();
      signingIn = null;
      if (token) resolve(sessionStorage.setItem(TOKEN_KEY, token));
      else reject(new Error("This needs the token. Try again to enter it."));
    });
  });
}
