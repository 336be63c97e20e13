// Changes, in the order in which they were made, and their undoing.
// A label waits in the browser's storage until the server has it, so a reload or a stopped server loses none.

import { attempt, say } from "./dom.js";
import { events, form, pause, state, tell } from "./server.js";

const RETRIED = [0, 401, 503];
let queue = Promise.resolve(), count = 0;
let done = [];

const prefix = () => `fewfit ${state.labelling.session}`;
const outbox = () => Object.keys(localStorage).filter((key) => key.startsWith(`${prefix()} `)).sort();
export const waiting = () => outbox().reduce((sum, key) => sum + JSON.parse(localStorage[key]).length, 0);
export const canUndo = () => done.length > 0;
export const settled = () => queue;

function enqueue(job) {
  const result = queue.then(job);
  queue = result.catch(() => {});
  return result;
}

function remember(entries) {
  done = entries.slice(-100);
  sessionStorage[prefix()] = JSON.stringify(done);
  events.dispatchEvent(new Event("state"));
}

async function send(key, changes) {
  for (;;) {
    try {
      const answer = await tell("POST", "/changes", changes);
      localStorage.removeItem(key);
      return answer;
    } catch (error) {
      if (!RETRIED.includes(error.status)) {
        localStorage.removeItem(key);
        throw error;
      }
    }
    // The state first, since it tells whether this is still the same folder.
    do await pause(500); while (!(await tell("GET", "/state").catch(() => null)));
  }
}

/** `entry` has the `words` that say what undoing it did, and where it was made. */
function record(job, entry) {
  return enqueue(async () => {
    const { edit } = await job();
    remember([...done, { ...entry, edit }]);
  });
}

export function change(changes, entry) {
  const key = `${prefix()} ${Date.now()} ${String(count++).padStart(6, "0")}`;
  localStorage[key] = JSON.stringify(changes);
  events.dispatchEvent(new Event("state"));
  return record(() => send(key, changes), entry);
}

export const upload = (file, label, entry) => record(() => tell("POST", "/labels", form({ file, label })), entry);
export const editClasses = (path, body, words) => record(() => tell("POST", path, body), { words });

/** Resolves to the entry that was undone, if any. */
export const undo = () => enqueue(async () => {
  const entry = done.at(-1);
  if (!entry) return say("There is nothing to undo.");
  try {
    await tell("POST", "/undo", { edit: entry.edit });
  } catch (error) {
    if (error.status === 409) remember([]); // or else the next press would undo something older
    throw error;
  }
  remember(done.slice(0, -1));
  say(`Undone: ${entry.words}.`);
  return entry;
});

/** Take up what this tab had left. */
export function resume() {
  remember(JSON.parse(sessionStorage[prefix()] ?? "[]"));
  for (const key of outbox()) {
    const changes = JSON.parse(localStorage[key]);
    attempt(() => record(() => send(key, changes), { words: "a label from before the reload" }));
  }
}
