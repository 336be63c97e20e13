// The page: photos in, cards out. Names of classes and files are only ever set as text.

import { load, MissingRuntimeError } from "./fewfit.js";

const MOST_CLASSES = 24;
const byId = (id) => document.getElementById(id);
// Only certainty is shown as 100%.
const percent = (share) => `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`;
let [given, done] = [0, 0];

byId("unserved").hidden = true;
byId("work").hidden = false;
byId("state").textContent = "Loading the model…";
const loading = load({
  onProgress(share) {
    byId("state").textContent = share < 1 ? `Loading the model: ${percent(share)}` : "Opening the model…";
  },
});
loading.then(describe, (error) => {
  byId("work").hidden = true;
  byId("reason").textContent = error.message ?? error;
  byId(error instanceof MissingRuntimeError ? "no-runtime" : "failed").hidden = false;
});

byId("files").addEventListener("change", ({ target }) => {
  add([...target.files]);
  target.value = "";
});
addEventListener("paste", (event) => add([...event.clipboardData.files]));
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") add([...event.dataTransfer.files]);
  });
}

function describe({ about, classes }) {
  const shown = classes.slice(0, MOST_CLASSES);
  if (classes.length > shown.length) shown.push(`and ${classes.length - shown.length} more`);
  const chip = (name) => Object.assign(document.createElement("li"), { textContent: name, dir: "auto" });
  byId("classes").replaceChildren(...shown.map(chip));
  const { estimate, positive } = about;
  const facts = [];
  if (estimate) {
    const alike = estimate.balanced ? ", with each class counted alike" : "";
    const interval = `95% interval ${percent(estimate.low)} to ${percent(estimate.high)}`;
    facts.push(`Estimated accuracy on photos like those it learnt from${alike}: ${percent(estimate.accuracy)} (${interval}).`);
  }
  if (positive) facts.push(`It leans towards “${positive.class}”, to catch ${percent(positive.recall)} of those.`);
  byId("facts").textContent = facts.join(" ");
  count();
}

function count() {
  const state = done < given ? `Labelled ${done} of ${given}…` : `Labelled ${done}.`;
  byId("state").textContent = given ? state : "Ready.";
}

async function add(files) {
  const cards = files.map(waitingCard);
  byId("cards").prepend(...cards);
  given += files.length;
  const model = await loading.catch(() => null);
  for (const [number, file] of model ? files.entries() : []) {
    count();
    const failed = (error) => ({ status: "unreadable", reason: error.message ?? error });
    fill(cards[number], model.classes, await model.label(file).catch(failed));
    done += 1;
    count();
  }
}

function waitingCard(file) {
  const card = byId("card").content.firstElementChild.cloneNode(true);
  const picture = card.querySelector("img");
  picture.onload = () => URL.revokeObjectURL(picture.src);
  picture.onerror = () => {
    URL.revokeObjectURL(picture.src);
    picture.style.visibility = "hidden"; // with or without an address, it would show a broken icon
  };
  picture.src = URL.createObjectURL(file);
  card.querySelector(".name").textContent = file.name;
  return card;
}

function fill(card, classes, { label, confidence, status, reason, probabilities }) {
  const set = (part, text) => (card.querySelector(part).textContent = text);
  card.dataset.status = status;
  set(".label", label ?? "Unreadable");
  if (status === "unreadable") return set(".note", reason);
  set(".confidence", percent(confidence));
  card.querySelector(".bar span").style.width = percent(confidence);
  if (status === "unfamiliar") set(".note", "Unfamiliar: unlike what it learnt from");
  if (status === "unsure") {
    const [, second] = [...classes.keys()].sort((one, other) => probabilities[other] - probabilities[one]);
    set(".note", `Unsure. Next is \u2068${classes[second]}\u2069, ${percent(probabilities[second])}`);
  }
}
