// Choose a class by typing part of its name, or name a new one.

import { $, element, onClick, percent, quoted } from "./dom.js";
import { state } from "./server.js";

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();

/** Resolves to {name, isNew}, or to nothing if the user thinks better of it. */
export function pickClass(title, { probabilities = {}, without = null, mayAdd = true } = {}) {
  const [dialog, input] = [$("picker"), $("pick")];
  let choices = [], place = -1, chosen;
  const choose = (choice) => {
    chosen = choice;
    dialog.close();
  };

  function mark(to) {
    place = to;
    [...$("options").children].forEach((option, at) => (option.ariaSelected = String(at === place)));
    $("options").children[place]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", place < 0 ? "" : `option-${place}`);
  }

  function list() {
    const typed = plain(input.value);
    const rank = ({ name }) => 4 * (plain(name) === typed) + 2 * plain(name).startsWith(typed) + (probabilities[name] ?? 0);
    choices = state.labelling.classes
      .filter(({ name }) => name !== without && typed.split(" ").every((word) => plain(name).includes(word)))
      .sort((one, other) => rank(other) - rank(one));
    const isTaken = state.classes.some((name) => name.toLowerCase() === input.value.trim().toLowerCase());
    if (mayAdd && typed && !isTaken) choices.push({ name: input.value.trim(), isNew: true });
    $("options").replaceChildren(...choices.map((choice, at) => {
      const share = probabilities[choice.name] >= 0.01 ? percent(probabilities[choice.name]) : "";
      const words = choice.isNew ? `New class ${quoted(choice.name)}` : choice.name;
      const option = element("div", { id: `option-${at}`, role: "option" }, element("bdi", {}, words), element("span", { className: "quiet" }, share));
      onClick(option, () => choose(choice));
      return option;
    }));
    mark(typed ? 0 : -1); // with nothing typed, Enter chooses nothing
  }

  input.oninput = list;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    if (step) mark(Math.max(0, Math.min(choices.length - 1, place + step)));
    else if (choices[place] && !event.repeat) choose(choices[place]);
  };
  $("picker-title").textContent = title;
  Object.assign(input, { value: "", placeholder: mayAdd ? "Find a class, or name a new one" : "Find a class" });
  list();
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(chosen)));
}
