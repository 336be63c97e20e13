// The keys, dropping, and the start.

import * as board from "./board.js";
import { isOpen } from "./cards.js";
import { newClass } from "./classes.js";
import { $, attempt } from "./dom.js";
import * as edits from "./edits.js";
import "./header.js";
import { finish, save } from "./outputs.js";
import { checkReachable, events, pause, state, tell, watch } from "./server.js";
import * as views from "./views.js";

const FIRST_PHOTOS = 64, FIRST_WAIT_MS = 4000;

const undo = () => attempt(async () => {
  checkReachable();
  const entry = await edits.undo();
  if (!entry) return;
  const here = board.images().find((image) => entry.id && image.details?.id === entry.id);
  if (entry.id && !here) return views.open(entry.hash.slice(1), entry);
  if (here) board.choose(here);
  await board.refresh(!here);
});

function onPhoto(image) {
  const digits = state.labelling.classes.map(({ name, key }) => [key, () => board.give(image, name)]);
  const keys = {
    ...Object.fromEntries(digits),
    enter: () => views.isSeen() && board.actions.agree(image),
    l: () => board.actions.other(image),
    s: () => board.actions.skip(image),
    x: () => board.actions.clear(image),
    delete: () => board.actions.clear(image),
  };
  return Object.fromEntries(Object.entries(keys).map(([key, action]) => [key, () => board.ifInSight(action)]));
}

function actionFor(event, key) {
  const { target } = event, isViewing = $("viewer").open;
  if (event.ctrlKey || event.metaKey) return state.labelling && !event.shiftKey && { z: undo, s: save }[key];
  const isOnPhoto = isViewing || target.closest(".card");
  // Enter and Space are a button's own keys.
  const image = isOnPhoto && !views.isLoading() && !(target.matches("button") && ["enter", " "].includes(key)) && board.chosen;
  const moves = { arrowright: 1, arrowleft: -1, ...(isOnPhoto && !isViewing && { arrowdown: board.columns(), arrowup: -board.columns() }) };
  if (key in moves) return () => board.move(isOnPhoto ? moves[key] : 0);
  if (key === " " && image?.details) return () => (isViewing ? $("viewer").close() : board.actions.zoom(image));
  if (!state.labelling) return;
  const onPage = isViewing ? {} : {
    a: () => $("accept").checkVisibility() && !views.isLoading() && board.acceptAll(),
    m: () => $("more").checkVisibility() && views.more(),
    n: newClass,
    f: finish,
    "/": views.search,
  };
  return { backspace: undo, z: undo, ...onPage, ...(image?.details && onPhoto(image)) }[key];
}

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (event.repeat && key === "enter") return event.preventDefault();
  if (!state || event.altKey || document.querySelector("dialog[open]:not(#viewer)")) return;
  if (event.target.matches("input, select")) {
    if (key === "escape") board.move(0);
    return;
  }
  const action = actionFor(event, key);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) action();
};
$("undo").onclick = undo;
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) views.drop(event.dataTransfer.files);
};
document.ondragstart = (event) => event.preventDefault(); // or a slip would drop a card's own picture

/** Fill an empty screen, and the guesses that were not there yet. */
let isFollowing = false, triedWith = 0;
async function follow() {
  const { pictures, has_guesses } = state.labelling;
  if (isFollowing || views.isLoading() || views.tab() === "try") return;
  isFollowing = true;
  if (views.tab() !== "browse" && views.isEmpty() && pictures !== triedWith) {
    triedWith = state.labelling.is_busy ? 0 : pictures;
    await views.reopen();
  } else if (has_guesses && board.images().some((image) => isOpen(image) && !image.label)) await board.refresh().catch(() => {});
  await pause(500);
  isFollowing = false;
}

attempt(async () => {
  await tell("GET", "/state");
  if (!state.labelling) return views.open({ tab: "try" });
  $("class-list").open = matchMedia("(min-width: 801px)").matches || state.classes.length < 2;
  edits.resume();
  watch();
  const isThin = ({ read, images, is_busy }) => is_busy && read < Math.min(images, FIRST_PHOTOS);
  $("hint").textContent = "Reading the first photos…";
  while (isThin(state.labelling) && performance.now() < FIRST_WAIT_MS) await pause(100);
  const wanted = new URLSearchParams(location.hash.slice(1));
  const isView = ["next", "groups", "browse", "try"].includes(wanted.get("tab"));
  if (!views.tab()) await views.open(isView ? wanted : { tab: state.labelling.images ? "next" : "try" });
  events.addEventListener("state", follow);
  onfocus = () => board.refresh().catch(() => {}); // another tab may have changed labels
});
