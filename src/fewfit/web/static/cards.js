// One image with the model's answer. Names are only ever set as text.

export const percent = (share) => `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** `file` is the dropped file, if it is one. `give(card, label)` stores a label; "" takes it back. */
export function makeCard(image, file, give) {
  const card = document.getElementById("card").content.firstElementChild.cloneNode(true);
  const part = (selector) => card.querySelector(selector);
  Object.assign(card, { image, file });
  card.dataset.status = image.status;
  part(".name").textContent = part(".name").title = image.name;
  if (!image.details) {
    part(".label").textContent = "Unreadable";
    part(".neighbours").replaceWith(element("p", { className: "quiet" }, image.reason));
    part(".photo").remove();
    part(".choice").remove();
    return card;
  }
  Object.assign(part(".photo"), { src: image.details.picture, alt: image.name });
  part(".label").textContent = image.label;
  part(".confidence").textContent = percent(image.confidence);
  part(".status").textContent = image.status === "ok" ? "" : image.status;
  part(".neighbours").append(...image.details.neighbours.map(neighbour));
  part(".agree").onclick = () => give(card, image.label);
  part("select").onchange = (event) => give(card, event.target.value);
  return card;
}

export function showLabel(card, classes) {
  const select = card.querySelector("select");
  if (!select) return;
  const given = card.image.details.given;
  const options = ["", ...classes];
  if (select.length !== options.length || options.some((name, i) => select[i].value !== name)) {
    select.replaceChildren(...options.map((name) => new Option(name, name)));
  }
  select[0].text = given ? "No label" : "Correct…";
  select.value = given ?? "";
  card.classList.toggle("given", Boolean(given));
}

function neighbour({ name, label, picture }) {
  const title = `A close training image: ${name} (${label})`;
  const photo = picture ? [element("img", { src: picture, alt: name })] : [];
  const caption = element("figcaption", {}, picture ? label : `like ${name}`);
  return element("figure", { title, className: picture ? "" : "absent" }, ...photo, caption);
}
