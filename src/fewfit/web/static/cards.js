// One image, with the user's label or else the model's guess.

import { $, element, onClick, percent } from "./dom.js";

export const isOpen = (image) => Boolean(image.details && !image.details.given && !image.details.skipped);

/** `actions` has a function of the image for each of the card's buttons. */
export function makeCard(image, actions, isLarge = false) {
  const card = $("card").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  card.image = image;
  part(".name").textContent = part(".name").title = image.name;
  const picture = image.details?.picture;
  if (picture) {
    const src = isLarge && !image.file ? `${picture}?large=true` : picture;
    Object.assign(part(".photo"), { src, alt: image.name, onerror: () => card.classList.add("absent") });
  }
  card.classList.toggle("absent", !picture);
  for (const name of ["zoom", "agree", "other", "skip", "clear"]) onClick(part(`.${name}`), () => actions[name](image));
  part(".photo").ondblclick = () => actions.zoom(image);
  paint(card);
  return card;
}

export function paint(card) {
  const { image } = card, part = (selector) => card.querySelector(selector);
  const { given, skipped, at_random } = image.details ?? {};
  const kind = !image.details ? "unreadable" : given ? "given" : skipped ? "skipped" : image.label ? "guess" : "blank";
  const doubt = image.status === "ok" ? "" : ` · ${image.status}`;
  const heading = {
    unreadable: "Unreadable",
    given: "✓ Your label",
    skipped: image.label ? "Skipped · guess" : "Skipped",
    guess: `Guess · ${percent(image.confidence)}${doubt}`,
    blank: "No guess yet",
  }[kind];
  Object.assign(card.dataset, { kind, status: image.status, stored: !image.pending });
  part(".kind").textContent = image.pending ? "Storing…" : heading;
  part(".label").replaceChildren(element("bdi", {}, image.details ? given ?? image.label ?? "" : image.reason));
  part(".random").hidden = !at_random;
  part(".choice").hidden = !image.details;
  part(".agree").hidden = kind !== "guess";
  part(".skip").hidden = !isOpen(image) || Boolean(image.file);
  part(".clear").hidden = isOpen(image);
  part(".clear").textContent = given ? "Remove" : "Unskip";
  part(".other").textContent = given ? "Change…" : kind === "guess" ? "Other…" : "Label…";
  card.ariaLabel = `${image.name}: ${heading} ${part(".label").textContent}`;
}

export function neighbour({ name, label, picture }) {
  const photo = picture ? element("img", { src: picture, alt: name }) : element("span", { className: "quiet" }, name);
  return element("figure", { title: name }, photo, element("figcaption", {}, "like your ", element("bdi", {}, label)));
}
