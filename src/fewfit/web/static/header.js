// How far the reading has come, and how right the folder is.

import { $, counted, element, percent } from "./dom.js";
import { canUndo, waiting } from "./edits.js";
import { events, isLost, state } from "./server.js";
import { open } from "./views.js";

const number = (count) => count.toLocaleString("en");
// Outwards, so that the interval shown holds the one that was found.
const range = ({ low, high }) => `${Math.floor(100 * low)}% to ${Math.ceil(100 * high)}%`;
const unreadable = element("button", { className: "link", onclick: () => open({ tab: "browse", status: "unreadable" }) });
const facts = element("span");
$("progress").append(facts, unreadable);

function progress({ images, read, read_closely, pictures, labelled, labelled_here, is_busy }) {
  const isLooking = is_busy && read_closely !== null && read_closely < pictures;
  return [
    images && (read < images ? `read ${number(read)} of ${counted(images, "photo")}` : counted(images, "photo")),
    isLooking && `${number(read_closely)} seen closely`,
    `${number(images ? labelled_here : labelled)} labelled`,
  ].filter(Boolean).join(" · ");
}

function ofFolder({ standing, images, read, has_guesses, labelled_here, pictures }) {
  if (!standing) return ["No accuracy yet", has_guesses ? "Answer one screen of Label next to measure it." : "It comes with the first guesses that you check."];
  const { estimate, scored, at_random, is_enough } = standing;
  const isNearlyAll = estimate.accuracy > 0.995;
  const figure = `${isNearlyAll ? "Over" : "About"} ${percent(estimate.accuracy)}`;
  const what = read < images ? "the photos read so far" : "this folder";
  return [
    labelled_here >= pictures ? `You have labelled all of ${what}` : `${figure} of ${what} is right (${range(estimate)})`,
    is_enough ? "More labels would mend little. You can finish." : `From ${counted(scored, "guess", "guesses")} that you checked, ${at_random} at random. More labels will ${isNearlyAll ? "narrow the range" : "help"}.`,
  ];
}

function ofModel({ classes, estimate, estimate_note }) {
  const figure = estimate ? ` · about ${percent(estimate.accuracy)} right (${range(estimate)})${estimate.balanced ? ", each class counted alike" : ""}` : "";
  return [counted(classes.length, "class", "classes") + figure, estimate_note ?? ""];
}

function describe() {
  const { labelling } = state;
  document.title = `${state.name} · fewfit`;
  $("name").textContent = state.name;
  document.body.classList.toggle("can-teach", Boolean(labelling));
  document.body.classList.toggle("has-folder", labelling?.images > 0);
  [$("accuracy").textContent, $("advice").textContent] = labelling?.images ? ofFolder(labelling) : ofModel(state);
  $("advice").classList.toggle("enough", Boolean(labelling?.standing?.is_enough));
  if (!labelling) return;
  facts.textContent = progress(labelling);
  unreadable.textContent = labelling.unreadable ? `${number(labelling.unreadable)} unreadable` : "";
  unreadable.hidden = !labelling.unreadable;
  $("undo").disabled = !canUndo();
  const held = waiting() ? ` This browser holds ${counted(waiting(), "answer")} until it is back.` : "";
  const fault = isLost ? `The server does not answer. Start it again on the same port.${held}` : labelling.fault;
  if ($("fault").textContent !== fault) $("fault").textContent = fault;
}

events.addEventListener("state", describe);
