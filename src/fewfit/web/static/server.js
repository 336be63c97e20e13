// Requests, and the server's latest state.

export let state = null;
export let isLost = false;
export const events = new EventTarget();

let asked = 0, shown = 0;

export async function request(method, path, body) {
  const options = { method, body };
  if (body && !(body instanceof FormData)) {
    Object.assign(options, { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });
  }
  const response = await fetch(path, options).catch(() => {
    throw Object.assign(new Error("The server did not answer. Is it still running?"), { status: 0 });
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const message = typeof detail === "string" ? detail : `The server failed: ${response.statusText}`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const call = async (method, path, body) => (await request(method, path, body)).json();

/** For a request that answers with the state. A slow poll does not undo a later answer. */
export async function tell(method, path, body) {
  const sent = ++asked;
  try {
    const fresh = await call(method, path, body);
    // Another folder is now served at this address.
    if (state && fresh.labelling?.session !== state.labelling?.session) return new Promise(() => location.reload());
    // A change answers with the state at its end, which is later than the polls made meanwhile.
    const number = method === "GET" ? sent : ++asked;
    if (number > shown) [state, shown] = [fresh, number];
    isLost = false;
    return fresh;
  } catch (error) {
    isLost = error.status === 0 || error.status === 401;
    throw error;
  } finally {
    if (state) events.dispatchEvent(new Event("state"));
  }
}

/** For what must happen now or not at all, and not wait behind the answers that the browser holds. */
export function checkReachable() {
  if (isLost) throw new Error("The server does not answer, so that was not done.");
}

export function form(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) data.append(name, value);
  return data;
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function watch() {
  for (;;) {
    for (let turns = 0; turns < 4; turns++) {
      await pause(500);
      if (isLost || state.labelling.is_busy) break;
    }
    await tell("GET", "/state").catch(() => {});
  }
}
