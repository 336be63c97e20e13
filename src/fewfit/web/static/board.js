// The photos on the screen: which is chosen, and what the user does to them.
// Photos never change places, and a guess never changes, unless the user asked for it.

import { isOpen, makeCard, neighbour, paint } from "./cards.js";
import { $, attempt, counted, quoted, say } from "./dom.js";
import { change, editClasses, upload } from "./edits.js";
import { pickClass } from "./picker.js";
import { call, events, state } from "./server.js";

export const cards = () => [...$("photos").querySelectorAll(".card")];
export const images = () => cards().map((card) => card.image);
export const acceptable = () => images().filter((image) => isOpen(image) && image.label);
export const card = (image) => makeCard(image, actions);
export let chosen = null;

// The page must not scroll under a pointer, whose next click would then land on another photo.
let isPointing = false;
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, () => (isPointing = kind === "pointerdown"), true);

/** Run a key's action on the chosen photo. One that is out of sight is only brought back. */
export function ifInSight(action) {
  const photo = cards().find((each) => each.image === chosen), { top, height } = photo.getBoundingClientRect();
  const covered = Math.max(0, document.querySelector("header").getBoundingClientRect().bottom), middle = top + height / 2;
  if ($("viewer").open || (covered < middle && middle < innerHeight)) return action();
  photo.scrollIntoView({ block: "center" });
  say("The chosen photo was out of sight, so that key did nothing.");
}

export function choose(image) {
  chosen = image;
  for (const each of cards()) each.classList.toggle("chosen", each.image === image);
  if ($("viewer").open) return image?.details ? view() : $("viewer").close();
  cards().find((each) => each.image === image)?.focus({ preventScroll: isPointing });
}

export function move(step) {
  const all = images();
  choose(all.includes(chosen) ? all[all.indexOf(chosen) + step] ?? chosen : all[0]);
}

export const columns = () => new Set(cards().map((each) => each.offsetLeft)).size;

function view() {
  $("viewed").replaceChildren(makeCard(chosen, actions, true));
  $("neighbours").replaceChildren(...chosen.details.neighbours.map(neighbour));
  if (!$("viewer").open) $("viewer").showModal();
  $("viewed").focus();
}

function repaint() {
  for (const each of document.querySelectorAll(".card")) paint(each);
  events.dispatchEvent(new Event("board"));
}

/** On to the next photo that needs an answer, so that no further key falls on a labelled one. */
function advance(from) {
  const all = images(), at = all.indexOf(from);
  const next = [...all.slice(at + 1), ...all.slice(0, at)].find(isOpen);
  choose(next ?? null);
  if (next) return;
  document.activeElement.blur();
  $("more").focus({ preventScroll: isPointing });
}

/** Take the server's labels. Guesses are filled in where there were none, or all `withGuesses`. */
export async function refresh(withGuesses = false) {
  const shown = images().filter((image) => image.details), versions = shown.map((image) => image.version);
  if (!shown.length || !state.labelling) return;
  const fresh = await call("POST", "/images", shown.map((image) => image.details.id));
  shown.forEach((image, at) => {
    if (image.pending || image.version !== versions[at]) return;
    const { details: { given, skipped, neighbours }, name, ...guess } = fresh[at];
    Object.assign(image.details, { given, skipped }, image.file ? {} : { neighbours });
    const isStale = !state.classes.includes(image.label);
    if (image.file) image.label = isStale ? null : image.label;
    else if (withGuesses || isStale) Object.assign(image, guess);
  });
  repaint();
}

/** While classes are being named, guesses among the first few would mislead. New ones fill the gaps. */
export function forgetGuesses() {
  if (state.labelling.labelled) return;
  for (const image of acceptable()) Object.assign(image, { label: null, version: {} });
  repaint();
}

/** `labelOf` gives each photo's new label, or null for none. */
export function set(photos, labelOf, words, skip = false) {
  const changes = photos.map((image) => ({ id: image.details.id, was: image.details.given, label: labelOf(image), skip }));
  const entry = { words, id: changes[0].id, hash: location.hash, ids: images().map((image) => image.details?.id) };
  const isUpload = photos[0].file && changes[0].label;
  const stored = isUpload ? upload(photos[0].file, changes[0].label, entry) : change(changes, entry);
  const mark = (step) => {
    for (const image of photos) Object.assign(image, { pending: (image.pending ?? 0) + step, version: {} });
    repaint();
  };
  photos.forEach((image, at) => Object.assign(image.details, { given: changes[at].label, skipped: skip }));
  mark(1);
  return stored.then(() => mark(-1), (error) => {
    say(error.message, true);
    photos.forEach((image, at) => Object.assign(image.details, { given: changes[at].was, skipped: false }));
    mark(-1);
    return refresh().catch(() => {});
  });
}

export function give(image, label) {
  if (image.details.given !== label) set([image], () => label, `${quoted(label)} for ${image.name}`);
  advance(image);
}

export function acceptAll() {
  const photos = acceptable();
  if (!photos.length) return;
  set(photos, (image) => image.label, `accepting ${counted(photos.length, "guess", "guesses")}`);
  advance(photos.at(-1));
}

/** Resolves to the name of a class, which by then exists. */
export async function askClass(title, probabilities) {
  const choice = await pickClass(title, { probabilities });
  if (!choice?.isNew) return choice?.name;
  const before = state.classes;
  await editClasses("/classes", { name: choice.name }, `adding ${quoted(choice.name)}`);
  return state.classes.find((name) => name === choice.name) ?? state.classes.find((name) => !before.includes(name));
}

export const actions = {
  zoom(image) {
    choose(image);
    view();
  },
  agree(image) {
    if (!isOpen(image)) move(1);
    else if (image.label) give(image, image.label);
    else say("This photo has no guess to agree with. Give it a class.");
  },
  other: (image) => attempt(async () => {
    choose(image);
    const name = await askClass(`Label ${image.name}`, image.probabilities);
    if (name) give(image, name);
  }),
  skip(image) {
    if (!isOpen(image) || image.file) return move(1);
    set([image], () => null, `skipping ${image.name}`, true);
    advance(image);
  },
  clear(image) {
    if (!isOpen(image)) set([image], () => null, `clearing ${image.name}`);
    choose(image);
  },
};

$("photos").addEventListener("focusin", ({ target }) => {
  chosen = target.closest(".card")?.image ?? null;
  for (const each of cards()) each.classList.toggle("chosen", each.image === chosen);
});
$("viewer").addEventListener("close", () => {
  $("viewed").replaceChildren();
  if (chosen) choose(chosen);
});
$("viewer-back").onclick = () => move(-1);
$("viewer-on").onclick = () => move(1);
