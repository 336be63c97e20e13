// The four views. The address holds the view and its filters, so a reload keeps the user's place.

import * as board from "./board.js";
import { isOpen } from "./cards.js";
import { $, attempt, counted, element, onClick, quoted, say } from "./dom.js";
import { settled } from "./edits.js";
import { call, events, form, state, tell } from "./server.js";

const BROWSED = 24;
// A key pressed once too often must not carry on into photos that the user has not seen yet.
const UNSEEN_MS = 350;
let place = new URLSearchParams(), listing = null, loads = 0, shownAt = 0;
const dropped = []; // copies in memory, so that it does no harm if the files move

export const tab = () => place.get("tab");
const start = () => Number(place.get("start") ?? 0);
const screenKey = () => `fewfit screen ${state.labelling.session}`;
const grid = (images) => element("div", { className: "cards" }, ...images.map(board.card));

const LOADERS = {
  async next(ids) {
    ids ??= JSON.parse(sessionStorage[screenKey()] ?? "null");
    const kept = ids?.length ? await call("POST", "/images", ids) : [];
    const isUsable = kept.length && kept.every((image) => image.details.picture);
    return { content: [grid(isUsable ? kept : (await call("GET", "/images")).images)] };
  },
  async groups() {
    return { content: (await call("GET", "/groups")).map(group) };
  },
  async browse() {
    const query = { view: place.get("status") ?? "all", label: place.get("class") ?? "", words: place.get("words") ?? "" };
    const page = await call("GET", `/images?${new URLSearchParams({ ...query, start: start(), count: BROWSED })}`);
    return { ...page, content: [grid(page.images)] };
  },
  async try() {
    if (dropped.length && state.labelling) {
      say("Fitting the model to your labels…");
      await tell("POST", "/refit");
      say("");
    }
    const images = [];
    for (const file of dropped) {
      const { predictions } = await call("POST", "/predict?details=true", form({ files: file }));
      images.push({ ...predictions[0], file });
    }
    return { content: [grid(images)] };
  },
};

function group({ images, total }) {
  const button = element("button", {}, "Label these…");
  onClick(button, () => attempt(async () => {
    const photos = images.filter(isOpen);
    if (!photos.length) return say("These all have an answer.");
    const name = await board.askClass(`Label the ${counted(photos.length, "photo")} shown`);
    if (name) await board.set(photos, () => name, `${quoted(name)} for ${counted(photos.length, "photo")}`);
  }));
  const heading = element("h2", {}, `${counted(total, "photo")} like ${images.length > 1 ? "these" : "this"}`);
  return element("section", { className: "group" }, element("div", { className: "row" }, heading, button), grid(images));
}

/** `ids` are those of a screen to go back to, and `id` is the photo to choose. */
export function open(wanted, { ids, id, keepFocus = false } = {}) {
  const number = ++loads;
  $("photos").ariaBusy = "true";
  board.choose(null); // until the new photos are there, keys have nothing to act on
  return attempt(async () => {
    try {
      place = new URLSearchParams(wanted);
      history.replaceState(null, "", `#${place}`);
      listing = null;
      describe();
      await settled();
      if (number !== loads) return;
      const loaded = await LOADERS[tab()](ids);
      if (number !== loads) return;
      $("photos").replaceChildren(...loaded.content);
      [listing, shownAt] = [loaded, performance.now()];
    } finally {
      if (number === loads) {
        $("photos").ariaBusy = "false";
        if (!listing) $("photos").replaceChildren();
        describe();
      }
    }
    if (keepFocus || document.activeElement.matches("input:not([type=file]), select, dialog *")) return;
    const all = board.images();
    if (!id) scrollTo(0, 0);
    board.choose(all.find((image) => id && image.details?.id === id) ?? all.find(isOpen) ?? null);
  });
}

export const reopen = (options) => open(place, options);
export const isLoading = () => $("photos").ariaBusy === "true";
export const isSeen = () => performance.now() - shownAt > UNSEEN_MS;
export const isEmpty = () => !isLoading() && !board.cards().length;

/** The field takes the focus at once, or else the first letters would be taken for commands. */
export function search() {
  if (tab() !== "browse") open({ tab: "browse" }, { keepFocus: true });
  $("words").select();
  $("words").focus();
}

export function more() {
  if (isLoading()) return;
  const left = board.images().filter(isOpen);
  if (tab() === "browse") return listing?.next && turn(stillListed());
  if (tab() === "next") {
    if (left.length && !isSeen()) return;
    if (left.length) board.set(left, () => null, `skipping ${counted(left.length, "photo")}`, true);
    sessionStorage.removeItem(screenKey());
  }
  reopen();
}

const turn = (by) => open({ ...Object.fromEntries(place), start: Math.max(0, start() + by) });

/** Those that the user has answered may have left the list, which moves the next page up. */
function stillListed() {
  const [status, name] = [place.get("status") ?? "all", place.get("class")];
  return board.images().filter(({ details, label }) => {
    if (!details) return true;
    const stays = { all: true, labelled: Boolean(details.given), skipped: details.skipped }[status] ?? !details.given;
    return stays && (!name || (details.given ?? label) === name);
  }).length;
}

function hint() {
  const { classes, has_guesses, is_busy, understands_words } = state.labelling ?? {};
  const count = board.cards().length;
  if (tab() === "try") return "";
  if (!listing) return isLoading() ? "Loading…" : "";
  if (tab() === "browse") {
    const order = place.get("words") && understands_words ? ", the closest to your words first" : "";
    const early = is_busy ? " The folder is still being read." : "";
    return (count ? `${start() + 1} to ${start() + count} of ${listing.total.toLocaleString("en")}${order}.` : "No photo matches.") + early;
  }
  if (!count) return is_busy ? "Reading the first photos…" : "Every photo is labelled or skipped.";
  if (tab() === "groups") return "Only the photos shown get a group's label. First skip any that do not belong.";
  if (classes.length < 2) return "Name your classes, or start from Groups of similar photos.";
  if (!has_guesses) return is_busy && state.labelling.read_closely !== null ? "Guesses are on their way. You can start now." : "Label a photo of each class, and guesses will follow.";
  return "These teach the model the most. Correct the wrong guesses, then accept the rest.";
}

function describe() {
  const [name, count] = [tab(), board.acceptable().length];
  for (const button of document.querySelectorAll("nav button")) button.ariaPressed = String(button.dataset.tab === name);
  $("filters").hidden = name !== "browse";
  $("drop").hidden = name !== "try";
  $("hint").textContent = hint();
  $("bar").hidden = name === "try" || !board.cards().length;
  $("back").hidden = name !== "browse" || !start();
  $("accept").hidden = name === "groups";
  $("accept").disabled = !count || isLoading();
  $("accept").textContent = count ? `Accept ${counted(count, "guess", "guesses")}` : "Accept guesses";
  const left = name === "next" && board.images().some(isOpen);
  $("more").hidden = name === "browse" && !listing?.next;
  $("more").textContent = left ? "Skip the rest" : name === "groups" ? "Group the rest" : "Next photos";
  $("more").className = left ? "" : "primary";
  if (name !== "browse") return;
  if (document.activeElement !== $("words")) $("words").value = place.get("words") ?? "";
  $("words").placeholder = state.labelling.understands_words ? "Search by words, such as “red car”" : "Search file names";
  $("of-status").value = place.get("status") ?? "all";
  const names = ["", ...state.classes];
  if (JSON.stringify(names) !== JSON.stringify([...$("of-class").options].map((option) => option.value))) {
    $("of-class").replaceChildren(...names.map((each) => new Option(each || "All classes", each)));
  }
  $("of-class").value = place.get("class") ?? "";
}

export async function drop(files) {
  for (const file of [...files]) {
    const data = await file.arrayBuffer().catch(() => null);
    if (data) dropped.unshift(new File([data], file.name));
    else say(`${file.name} could not be opened. If it is a folder, give it to fewfit serve.`, true);
  }
  await open({ tab: "try" });
}

function filter(event) {
  event.preventDefault();
  const values = { words: $("words").value, class: $("of-class").value, status: $("of-status").value };
  if (event.type === "submit") $("words").blur();
  open({ tab: "browse", ...values });
}

$("filters").onsubmit = $("of-class").onchange = $("of-status").onchange = filter;
$("words").oninput = (event) => !$("words").value && filter(event);
onClick($("accept"), board.acceptAll);
onClick($("more"), more);
$("back").onclick = () => turn(-BROWSED);
$("files").onchange = async ({ target }) => {
  await drop(target.files);
  target.value = "";
};
for (const button of document.querySelectorAll("nav button")) button.onclick = () => open({ tab: button.dataset.tab });
for (const kind of ["state", "board"]) events.addEventListener(kind, () => tab() && describe());
// A screen that the user has begun is still there after a reload, or a look at another view.
events.addEventListener("board", () => {
  if (tab() !== "next" || isLoading() || board.images().every(isOpen)) return;
  sessionStorage[screenKey()] = JSON.stringify(board.images().map((image) => image.details.id));
});
