import { element, makeCard, percent, showLabel } from "./cards.js";

const $ = (id) => document.getElementById(id);
const cards = () => [...document.querySelectorAll(".card")];
const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
const HINTS = {
  suggested: ["These would teach the model the most. Agree or correct, then refit. They are the hard ones, so the estimate above can fall while the model improves.", "Nothing is left to label."],
  all: ["Each image with its three closest training images.", "No image has been read."],
  labelled: ["These are kept until you save, even if the server stops.", "No unsaved labels. Agree with an answer, or correct it."],
};

let state, view, next, current, timer;
let classes = [], keys = new Map();
let queue = Promise.resolve();

// One request at a time, so that a refit never overtakes the label before it.
function run(job) {
  queue = queue.then(job).catch((error) => say(error.message, true));
}

async function call(method, path, body) {
  const options = { method, body };
  if (body && !(body instanceof FormData)) {
    Object.assign(options, { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });
  }
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server did not answer. Is it still running, and the file within the limit?");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw new Error(typeof answer.detail === "string" ? answer.detail : response.statusText);
}

function form(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) data.append(name, value);
  return data;
}

function say(text, isFault = false) {
  Object.assign($("message"), { textContent: text, className: isFault ? "fault" : "" });
  clearTimeout(timer);
  timer = setTimeout(() => $("message").replaceChildren(), isFault ? 12000 : 3000);
}

function show(fresh) {
  state = fresh;
  // Classes keep their places, and so their keys, while the page is open.
  classes = [...new Set([...classes, ...state.classes])].filter((name) => state.classes.includes(name));
  const free = [..."1234567890"].filter((key) => !classes.includes(key));
  keys = new Map(classes.map((name) => [name, /^\d$/.test(name) ? name : free.shift()]));
  const { estimate, estimate_note, labelling } = state;
  $("name").textContent = state.name;
  $("estimate").textContent = `${classes.length} classes` + (estimate
    ? ` · about ${percent(estimate.accuracy)} right (${percent(estimate.low)} to ${percent(estimate.high)})${estimate_note ? ", probably more" : ""}` : "");
  $("estimate").title = estimate_note ?? "";
  document.body.classList.toggle("can-teach", Boolean(labelling));
  if (!labelling) return;
  document.body.classList.toggle("has-folder", labelling.images > 0);
  $("pending").textContent = labelling.unsaved ? counted(labelling.unsaved, "unsaved label") : "";
  $("refit").disabled = !labelling.unlearnt;
  $("save").disabled = !labelling.unsaved;
  $("classes").replaceChildren(...classes.map(chip));
  for (const card of cards()) showLabel(card, classes);
  showHint();
}

function chip(name) {
  const key = keys.get(name) && keys.get(name) !== name ? [element("kbd", {}, keys.get(name))] : [];
  const onclick = () => (current?.isConnected ? giveAndMove(current, name) : say("Choose an image first."));
  return element("button", { className: "chip", title: "Label the chosen image", onclick }, ...key, name);
}

function showHint() {
  const { is_busy, read, images, unreadable, missing, fault } = state.labelling;
  const isEmpty = !$("listed").children.length;
  $("hint").textContent = [
    is_busy && images && `Read ${read.toLocaleString()} of ${counted(images, "image")} so far.`,
    !(isEmpty && is_busy) && HINTS[view]?.[Number(isEmpty)],
    unreadable && `${counted(unreadable, "file")} could not be read.`,
    missing && `${counted(missing, "labelled image")} could not be found.`,
    fault,
  ].filter(Boolean).join(" ");
}

function give(card, label) {
  if (!state.labelling || !card.image.details) return;
  const { id } = card.image.details;
  run(async () => {
    try {
      if (!label) state = await call("DELETE", `/labels/${id}`);
      else if (card.file) state = await call("POST", "/labels", form({ file: card.file, label }));
      else state = await call("PUT", `/labels/${id}`, { label });
      for (const { image } of cards()) if (image.details?.id === id) image.details.given = label || null;
    } finally {
      show(state);
    }
    if (card.file && view === "labelled") await list(view);
  });
}

function giveAndMove(card, label) {
  give(card, label);
  move(card, 1);
}

function move(card, step) {
  const all = cards();
  (all[all.indexOf(card) + step] ?? card).focus();
}

async function list(wanted, start = 0) {
  const page = await call("GET", `/images?view=${wanted}&start=${start}`);
  const hadFocus = $("listed").contains(document.activeElement);
  [view, next] = [wanted, page.next];
  if (!start) $("listed").replaceChildren();
  $("listed").append(...page.images.map((image) => makeCard(image, null, give)));
  for (const tab of document.querySelectorAll("nav button")) tab.ariaPressed = String(tab.dataset.view === view);
  $("more").hidden = view === "suggested" ? !page.images.length : next === null;
  $("more").textContent = view === "suggested" ? "Refit and suggest more" : "Show more";
  show(state);
  if (hadFocus) $("listed").firstElementChild?.focus();
}

async function predicted(file) {
  const { predictions } = await call("POST", "/predict?details=true", form({ files: file }));
  const card = makeCard(predictions[0], file, give);
  showLabel(card, classes);
  return card;
}

function drop(files) {
  for (const file of files) run(async () => $("dropped").prepend(await predicted(file)));
  run(() => $("dropped").firstElementChild?.focus());
}

function learn(path, done) {
  run(async () => {
    say("Learning…");
    show(await call("POST", path));
    for (const card of [...$("dropped").children]) {
      const [fresh, hadFocus] = [await predicted(card.file), card.contains(document.activeElement)];
      card.replaceWith(fresh);
      if (hadFocus) fresh.focus();
    }
    await list(view);
    say(done);
  });
}

// Suggestions follow the reading of the folder until the user starts on them.
async function watch() {
  const before = state.labelling;
  show(await call("GET", "/state"));
  const { is_busy, unsaved } = state.labelling;
  const isUntouched = view === "suggested" && unsaved === before.unsaved && !current;
  if (!$("listed").children.length || (!is_busy && isUntouched)) await list(view);
  if (is_busy) setTimeout(() => run(watch), 700);
}

function press(event) {
  if (event.altKey || !state?.labelling) return;
  if (event.ctrlKey || event.metaKey) {
    // Saving cannot be undone, so no single key does it.
    if (event.key !== "s") return;
    event.preventDefault();
    return $("save").onclick();
  }
  const card = event.target.closest(".card");
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") (card ?? current)?.focus();
    return;
  }
  const name = classes.find((each) => keys.get(each) === event.key);
  const step = (by) => () => (card ? move(card, by) : (current?.isConnected ? current : cards()[0])?.focus());
  const actions = {
    ArrowRight: step(1),
    ArrowLeft: step(-1),
    n: () => $("new-class").focus(),
    r: () => $("refit").onclick(),
    ...(card?.image.details && {
      Enter: () => giveAndMove(card, card.image.label),
      Backspace: () => give(card, ""),
      l: () => { card.querySelector("select").focus(); card.querySelector("select").showPicker?.(); },
      ...(name && { [event.key]: () => giveAndMove(card, name) }),
    }),
  };
  const action = actions[event.key] ?? actions[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}

document.onkeydown = press;
document.addEventListener("focusin", ({ target }) => {
  const card = target.closest(".card");
  if (!card) return;
  current?.classList.remove("current");
  (current = card).classList.add("current");
});
document.ondragover = (event) => { event.preventDefault(); $("drop").classList.add("over"); };
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  drop(event.dataTransfer.files);
};
$("files").onchange = ({ target }) => { drop(target.files); target.value = ""; };
$("refit").onclick = () => learn("/refit", "Refitted.");
$("save").onclick = () => learn("/save", "Saved.");
$("more").onclick = () => (view === "suggested" ? $("refit").onclick() : run(() => next && list(view, next)));
$("add").onsubmit = (event) => {
  event.preventDefault();
  const name = $("new-class").value;
  run(async () => {
    show(await call("POST", "/classes", { name }));
    $("add").reset();
    current?.focus();
  });
};
for (const tab of document.querySelectorAll("nav button")) tab.onclick = () => run(() => list(tab.dataset.view));

run(async () => {
  show(await call("GET", "/state"));
  if (!state.labelling) return;
  await list(state.labelling.images ? "suggested" : "labelled");
  if (state.labelling.is_busy) run(watch);
});
