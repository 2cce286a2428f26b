// Calls to /v1. The key is kept for this tab only.

const KEY = "foreword-key";
const READ_MILLISECONDS = 20_000; // a write has no limit, as giving up on it would not stop it

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const keepKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

/** What the key may do. `learnReach` fills it in. */
export const reach = {};
export const learnReach = async () => Object.assign(reach, await get("inspector/key"));

/** Whether the key's own scope and grants let it change a thing. Without an argument, that is one in no scope. */
export const mayChange = ({ scope, collection } = {}) =>
  collection ? (reach.writes?.includes(collection) ?? true) : !reach.scope || reach.scope === scope;

export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** A query string of the fields that have a value. */
export function query(fields = {}) {
  const text = new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

/** A template tag for paths, which escapes each value. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export async function call(method, target, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` };
  if (body) headers["Content-Type"] = "application/json";
  const options = { method, headers, body: body && JSON.stringify(body), cache: "no-store" };
  if (method === "GET") options.signal = AbortSignal.timeout(READ_MILLISECONDS);
  const response = await fetch(`v1/${target}`, options).catch(() => {
    throw new Problem(0, "Foreword cannot be reached.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Problem(response.status, detail ?? `Foreword answered with status ${response.status}.`);
}

export const get = (target, fields) => call("GET", target + query(fields));
export const post = (target, body = {}) => call("POST", target, body);

/** Null for something that has been erased or has expired. */
export const getIfKept = (target, fields) =>
  get(target, fields).catch((problem) => (problem.status === 404 ? null : Promise.reject(problem)));
