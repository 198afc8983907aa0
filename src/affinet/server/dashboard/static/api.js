// Calls to the server. The key travels only in the Authorization header, and nothing here writes.

const PATIENCE_MS = 10_000;
const QUERY_LENGTH = 4000;

export class Failure extends Error {
  constructor(status, message) {
    super(message);
    this.status = status; // 0 if no answer came
  }
}

export async function ask(path, { query = {}, body, patience = PATIENCE_MS } = {}) {
  const address = new URL(path, location.href);
  address.search = new URLSearchParams(query);
  let response, answer;
  try {
    response = await fetch(address, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { Authorization: `Bearer ${sessionStorage.getItem("affinet-key")}` },
      signal: AbortSignal.timeout(patience),
    });
    answer = await response.json();
  } catch {
    throw new Failure(0, "The server cannot be reached.");
  }
  if (!response.ok) throw new Failure(response.status, `The server says: ${answer.error}.`);
  return answer;
}

// Items' fields by id, asked for in parts that keep each address short.
export async function describe(ids) {
  const parts = [];
  let length = Infinity;
  for (const id of new Set(ids)) {
    const size = encodeURIComponent(id).length + "&item_id=".length;
    if (length + size > QUERY_LENGTH) {
      parts.push([]);
      length = 0;
    }
    parts.at(-1).push(["item_id", id]);
    length += size;
  }
  const found = await Promise.all(parts.map((query) => ask("v1/items", { query })));
  return new Map(found.flat().filter(Boolean).map((item) => [item.item_id, item]));
}
