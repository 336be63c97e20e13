// The list of classes, and renaming, merging and removing them.

import { forgetGuesses, refresh } from "./board.js";
import { $, attempt, counted, element, onClick, quoted, say } from "./dom.js";
import { editClasses } from "./edits.js";
import { pickClass } from "./picker.js";
import { events, state, tell } from "./server.js";
import { open, reopen, tab } from "./views.js";

const rows = new Map();

function row(name) {
  const show = element("button", { className: "class", title: "Show its photos", onclick: () => open({ tab: "browse", class: name }) },
    element("kbd"), element("bdi", {}, name), element("span", { className: "counts" }, element("b"), element("span")));
  const edit = element("button", { className: "edit", ariaLabel: `Edit ${name}`, title: "Rename, merge or remove", onclick: () => attempt(() => editor(name)) }, "⋯");
  return element("li", {}, show, edit);
}

// Rows are kept, or else each new count would take the focus away.
function list() {
  const classes = state.labelling?.classes ?? [];
  const wanted = classes.map(({ name, key, labelled, guessed }) => {
    const item = rows.get(name) ?? rows.set(name, row(name)).get(name);
    item.querySelector("kbd").textContent = key;
    item.querySelector(".counts b").textContent = `✓${labelled}`;
    item.querySelector(".counts span").textContent = guessed ? `+${guessed.toLocaleString("en")}` : "";
    item.querySelector(".counts").title = `${labelled} labelled by you, ${guessed} guessed`;
    return item;
  });
  const shown = [...$("classes").children];
  if (wanted.length !== shown.length || wanted.some((item, at) => item !== shown[at])) $("classes").replaceChildren(...wanted);
  $("class-count").textContent = classes.length ? `${classes.length} · ✓ yours, + guessed` : "none yet";
}

async function editor(name) {
  await tell("GET", "/state"); // another tab may have added labels, which removing would take too
  if (!state.classes.includes(name)) return;
  const labels = counted(state.labelling.classes.find((each) => each.name === name).labelled, "label");
  const apply = (path, body, words, done) => attempt(async () => {
    await editClasses(path, { name, ...body }, words);
    $("editor").close();
    say(done);
    await (tab() === "browse" ? open({ tab: "browse" }, { keepFocus: true }) : tab() === "try" ? reopen() : refresh());
  });
  $("editor-title").textContent = $("renamed").value = name;
  $("editor-note").replaceChildren();
  $("remove").textContent = `Remove it and its ${labels}`;
  $("merge").disabled = state.classes.length < 2;
  $("rename").onsubmit = (event) => {
    event.preventDefault();
    const to = $("renamed").value.trim();
    if (to === name) return $("editor").close();
    apply("/classes/rename", { to }, `renaming ${quoted(name)}`, `Renamed ${quoted(name)} to ${quoted(to)}.`);
  };
  onClick($("merge"), async () => {
    const into = (await pickClass(`Give the ${labels} of ${quoted(name)} to`, { without: name, mayAdd: false }))?.name;
    if (into) apply("/classes/merge", { into }, `merging ${quoted(name)}`, `Merged ${quoted(name)} into ${quoted(into)}.`);
  });
  onClick($("remove"), () => apply("/classes/remove", {}, `removing ${quoted(name)}`, `Removed ${quoted(name)}. Undo brings it back.`));
  $("editor").showModal();
  $("renamed").select();
}

export function newClass() {
  $("class-list").open = true;
  $("new-class").focus();
}

$("add").onsubmit = (event) => {
  event.preventDefault();
  const name = $("new-class").value;
  $("add").reset();
  editClasses("/classes", { name }, `adding ${quoted(name)}`).then(forgetGuesses, (error) => {
    $("new-class").value ||= name;
    say(error.message, true);
  });
};
events.addEventListener("state", list);
