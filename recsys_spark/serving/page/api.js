// The calls to the server. Paths are relative, so the page also works behind a proxy's prefix.

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// Ids stay text: a JavaScript number would round a 64-bit id.
const idsAsText = (key, value, context) =>
  key.endsWith("_id") && typeof value === "number" ? (context?.source ?? String(value)) : value;

/** The answer's JSON, with the response's `headers`. */
async function call(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new ApiError("The server does not answer. Is recsys-spark serve still running?");
  });
  if (response.ok) return Object.assign(JSON.parse(await response.text(), idsAsText), { headers: response.headers });
  const refusal = await response.json().catch(() => ({}));
  throw new ApiError(refusal.detail ?? `The server answered with status ${response.status}.`, response.status);
}

export const queryString = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();

const get = (path, parameters = {}) => call(`${path}?${queryString(parameters)}`);
const post = (path, body) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export const api = {
  model: () => get("model"),
  search: (q) => get("search", { q, n: 8 }),
  top: (options) => get("top", options),
  item: (id) => get(`items/${encodeURIComponent(id)}`),
  lookup: (ids) => post("items/lookup", { item_ids: ids }),
  similar: (id, options) => get(`items/${encodeURIComponent(id)}/similar`, options),
  forUser: (id, options) => get(`users/${encodeURIComponent(id)}/recommendations`, options),
  shared: (id, others) => post("items/shared", { item_id: id, others }),
  forRatings: (pairs, options) =>
    post("recommendations", { ratings: pairs.map(([item_id, rating]) => ({ item_id, rating })), ...options }),
  matchExport: (file) => call("exports", { method: "POST", body: file }),
};

/** Answers can arrive out of order. The function returned shows only its latest call's, in `region`. */
export function latestOnly(region, show, showError) {
  let latest;
  return async (answer) => {
    latest = answer;
    region.ariaBusy = true;
    const display = await answer.then(
      (value) => () => show(value),
      (error) => () => showError(error),
    );
    if (answer !== latest) return;
    region.ariaBusy = false;
    display();
  };
}
