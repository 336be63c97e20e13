// The way out. Each message is the server's own account of what it wrote.

import { $, attempt, counted, element, onClick, say } from "./dom.js";
import { settled } from "./edits.js";
import { checkReachable, events, request, state, tell } from "./server.js";

let isWorking = false;

export function finish() {
  if (!isWorking) $("outputs-note").replaceChildren();
  if (!$("outputs").open) $("outputs").showModal();
  $("outputs").querySelector("li:not([hidden]) button:enabled")?.focus();
}

function work(doing, job) {
  return attempt(async () => {
    if (isWorking) return;
    checkReachable();
    isWorking = true;
    $("outputs").ariaBusy = "true";
    say(doing);
    try {
      await settled();
      say(await job());
    } finally {
      isWorking = false;
      $("outputs").ariaBusy = "false";
    }
  });
}

async function download(method, path, name) {
  const href = URL.createObjectURL(await (await request(method, path)).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return `Your browser is saving ${name}.`;
}

const write = async (path) => (await tell("POST", path)).note;

export function save() {
  finish();
  work("Fitting and saving the model…", () => write("/save"));
}

function describe() {
  if (!state.labelling) return;
  const { model_output, sorted_output, unsaved, images, read } = state.labelling;
  const again = (option) => `Start fewfit serve again with ${option} to allow this. Your labels are kept.`;
  $("write-sorted").disabled = !sorted_output;
  $("about-sorted").textContent = !sorted_output ? again("--sorted DIR")
    : `A folder for each class in ${sorted_output}.${read < images ? " The folder is still being read." : ""}`;
  $("save").disabled = !model_output;
  $("about-save").textContent = !model_output ? again("-o MODEL")
    : `To ${model_output}. ${unsaved ? `${counted(unsaved, "label")} not saved yet.` : ""}`;
}

$("finish").onclick = finish;
onClick($("save"), save);
onClick($("write-sorted"), () => work("Writing the folders…", () => write("/sorted")));
onClick($("get-table"), () => work("Making the table…", () => download("GET", "/labels.csv", "labels.csv")));
onClick($("get-zip"), () => work("Listing the photos…", async () => {
  // A link, since a zip may be too large for memory. The table fails for the same reasons, and says them.
  await request("GET", "/labels.csv");
  element("a", { href: "/sorted.zip", download: "sorted.zip" }).click();
  return "Your browser is fetching sorted.zip.";
}));
onClick($("export"), () => work("Fitting and exporting the model…", async () => {
  const { note } = await tell("POST", "/refit");
  return `${await download("POST", "/export", "model.onnx")} ${note}`;
}));
events.addEventListener("state", describe);
