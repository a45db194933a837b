// The OpenAPI schema as a page, with a form to try each route.

import { send } from "./api.js";
import { find, html, onSubmit } from "./dom.js";

const api = await (await fetch("openapi.json")).json();

function resolved(schema) {
  if (schema.$ref) return { ...api.components.schemas[schema.$ref.split("/").pop()], ...schema };
  return schema.anyOf ? { ...resolved(schema.anyOf[0]), ...schema } : schema;
}

const withCode = (text = "") =>
  text.split("`").map((part, at) => (at % 2 ? html("code", {}, part) : part));

const paragraphs = (text = "") => text.split("\n\n").map((part) => html("p", {}, ...withCode(part)));

function parametersOf(operation) {
  const body = operation.requestBody?.content["multipart/form-data"];
  if (!body) {
    return (operation.parameters ?? []).map((one) => ({ ...resolved(one.schema), ...one }));
  }
  const { properties, required = [] } = resolved(body.schema);
  return Object.entries(properties).map(([name, schema]) => ({
    ...resolved(schema),
    name,
    required: required.includes(name),
  }));
}

function control(parameter) {
  const { name, type, items, required } = parameter;
  const choices = type === "boolean" ? [false, true] : parameter.enum;
  if (choices) return html("select", { name }, ...choices.map((one) => new Option(one)));
  const input = html("input", { name, placeholder: parameter.default ?? "" });
  const content = items ?? parameter;
  if (content.contentMediaType || content.format === "binary") input.type = "file";
  return Object.assign(input, { multiple: Boolean(items), required });
}

function* outline(reference, indent = "") {
  const schema = resolved(reference);
  for (const [name, part] of Object.entries(resolved(schema.items ?? schema).properties ?? {})) {
    const { type, anyOf, enum: choices } = resolved(part);
    const kind = (choices?.join(" | ") ?? type) + (anyOf ? " | null" : "");
    const note = part.description ? `  # ${part.description.replace(/\s+/g, " ")}` : "";
    yield `${indent}${name}: ${kind}${note}`;
    yield* outline(part, `${indent}  `);
  }
}

function route(path, method, operation) {
  const answer = html("pre", { role: "status" });
  const responses = Object.entries(operation.responses);
  const shape = responses[0][1].content?.["application/json"]?.schema;
  const form = html(
    "form",
    { class: "stack" },
    ...(operation.description ? paragraphs(operation.description) : []),
    ...parametersOf(operation).map((one) =>
      html(
        "label",
        { class: "parameter" },
        html("code", {}, one.name),
        html("span", { class: "hint" }, one.required ? "Required. " : "", ...withCode(one.description)),
        control(one),
      ),
    ),
    html("div", { class: "actions" }, html("button", { class: "primary" }, "Send")),
    html("p", { class: "problem", role: "alert" }),
    answer,
    html("h3", {}, "Responses"),
    html("pre", {}, shape ? [...outline(shape)].join("\n") : ""),
    html(
      "ul",
      { class: "hint" },
      ...responses.map(([status, { description }]) =>
        html("li", {}, html("b", {}, status), " ", ...withCode(description)),
      ),
    ),
  );
  onSubmit(form, async () => {
    const given = [...new FormData(form)].filter(([, value]) => value.name ?? value);
    const body = new FormData();
    for (const field of given) body.append(...field);
    const response = await (operation.requestBody
      ? send(method, `.${path}`, body)
      : send(method, `.${path}?${new URLSearchParams(given)}`));
    const isJson = response.headers.get("content-type")?.includes("json") && response.status !== 204;
    const text = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
    answer.textContent = `${response.status} ${response.statusText}\n${text}`;
  });
  const title = html("code", {}, html("b", {}, method), ` ${path}`);
  return html("details", { class: "card" }, html("summary", {}, title, operation.summary), form);
}

find("#introduction").append(...paragraphs(api.info.description));
for (const [path, operations] of Object.entries(api.paths)) {
  for (const [method, operation] of Object.entries(operations)) {
    find("#routes").append(route(path, method.toUpperCase(), operation));
  }
}
