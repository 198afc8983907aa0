// Shows the OpenAPI document, with a form to try each route. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);
const call = (address, options = {}) =>
  fetch(`.${address}`, {
    ...options,
    headers: { Authorization: `Bearer ${byId("key").value.trim()}`, "Content-Type": "application/json" },
  });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A schema in a few lines, much as TypeScript would write it.
function outline(schema, named, indent = "") {
  const inner = (part, by = indent) => outline(part, named, by);
  if (schema.$ref) return inner(named[schema.$ref.split("/").pop()]);
  if (schema.anyOf) return schema.anyOf.map((one) => inner(one)).join(" | ");
  if (schema.enum) return schema.enum.map((one) => JSON.stringify(one)).join(" | ");
  if (schema.items) return `[${inner(schema.items)}]`;
  if (!schema.properties) return schema.format ?? schema.type ?? "any";
  const lines = Object.entries(schema.properties).map(([name, field]) => {
    const mark = schema.required?.includes(name) ? "" : "?";
    const note = field.description ? `  // ${field.description}` : "";
    return `${indent}  ${name}${mark}: ${inner(field, `${indent}  `)}${note}\n`;
  });
  return `{\n${lines.join("")}${indent}}`;
}

function parameter({ name, required, schema, description = "" }) {
  const list = schema.type === "array";
  const placeholder = list ? "one a line" : String(schema.default ?? "");
  const input = element(list ? "textarea" : "input", { name, required, placeholder, rows: 1 });
  const range = schema.maximum ? ` From ${schema.minimum} to ${schema.maximum}.` : "";
  const note = `${required ? "Required. " : ""}${description}${range}`;
  return element("label", {}, element("code", {}, name), input, element("small", {}, note));
}

async function send(method, path, form, body) {
  const query = new URLSearchParams();
  for (const [name, text] of new FormData(form)) {
    for (const value of text.split(/\r?\n/).filter(Boolean)) query.append(name, value);
  }
  const address = query.size ? `${path}?${query}` : path;
  const response = await call(address, { method, body });
  const text = await response.text();
  const json = response.headers.get("Content-Type")?.includes("json");
  return `${method} ${address}\n${response.status}\n\n${json ? JSON.stringify(JSON.parse(text), null, 2) : text}`;
}

function route(path, verb, operation, named) {
  const method = verb.toUpperCase();
  const shape = (schema) => element("pre", {}, outline(schema, named));
  const takes = operation.requestBody?.content["application/json"];
  const body = takes && element("textarea", { value: JSON.stringify(takes.example), rows: 3, ariaLabel: "Body" });
  const [[status, success], ...refusals] = Object.entries(operation.responses);
  const result = element("pre", { className: "result", role: "status" });
  const form = element(
    "form",
    {},
    element("p", {}, operation.description ?? "Needs no key."),
    ...(operation.parameters ?? []).map(parameter),
    ...(takes ? [element("h2", {}, "Body"), shape(takes.schema), body] : []),
    element("button", {}, "Send"),
    result,
    element("h2", {}, `Answer (${status})`),
    shape(Object.values(success.content)[0].schema),
    ...refusals.map(([code, { description }]) => element("div", {}, element("small", {}, `${code}: ${description}`))),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    result.textContent = await send(method, path, form, body?.value).catch(String);
  };
  const heading = [element("span", { className: `method ${verb}` }, method), element("code", {}, path)];
  const summary = element("summary", {}, ...heading, element("span", {}, operation.summary));
  return element("details", { id: operation.operationId }, summary, form);
}

async function unlock() {
  const response = await call("/openapi.json");
  const api = await response.json();
  if (!response.ok) return response.status === 401 ? "That key is wrong." : api.error;
  const routes = Object.entries(api.paths).flatMap(([path, verbs]) =>
    Object.entries(verbs).map(([verb, operation]) => route(path, verb, operation, api.components.schemas)),
  );
  byId("routes").replaceChildren(...routes);
  return `Version ${api.info.version}. Requests sent from this page are real, and writes are kept.`;
}

byId("unlock").onsubmit = async (event) => {
  event.preventDefault();
  byId("hint").textContent = await unlock().catch(String);
};
