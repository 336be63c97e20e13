// Small helpers. Names are only ever set as text.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.min(Math.round(100 * share), 99)}%`;
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
// Isolated, so that a name in Arabic or Hebrew does not reorder the sentence around it.
export const quoted = (name) => `“\u2068${name}\u2069”`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The second click of a double click would land on whatever the first one put there. */
export function onClick(target, action) {
  target.onclick = (event) => event.detail < 2 && action();
}

let timer;

/** Inside an open dialog, if it has a place for it. A fault stays until the next message. */
export function say(text, isFault = false) {
  const note = document.querySelector("dialog[open] .note"), place = note ?? $("message");
  if (!note) (document.querySelector("#viewer[open]") ?? document.body).append(place);
  place.textContent = text;
  place.classList.toggle("fault", isFault);
  clearTimeout(timer);
  if (!note && !isFault) timer = setTimeout(() => place.replaceChildren(), 5000);
}

/** Runs a job, and shows why it failed. */
export async function attempt(job) {
  try {
    return await job();
  } catch (error) {
    say(error.message, true);
  }
}

for (const dialog of document.querySelectorAll("dialog")) {
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.addEventListener("close", () => dialog.contains($("message")) && document.body.append($("message")));
}
$("message").onclick = () => $("message").replaceChildren();
