"use strict";

const KEYS = {
  1: "NP", 2: "FR", 3: "MN", 4: "MN+refuses", n: "NP", f: "FR", m: "MN", r: "MN+refuses",
  s: "skip", u: "undo", backspace: "undo", arrowleft: "back", arrowright: "forward", enter: "revisit", "?": "codebook",
};
const NAMES = { NP: "NP", FR: "FR", MN: "MN", "MN+refuses": "MN and refuses", skip: "skipped" };
const element = (id) => document.getElementById(id);

let coder = "";
let answers = new Map(); // From a turn's number to this coder's answer, as the server has confirmed it.
let undoable = []; // [number, the answer before], for undo.
let current = settings.total; // One past the last turn is the closing screen.

async function ask(path, fields, save = false) {
  const all = { ...fields, sample: settings.sample };
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(all), keepalive: true };
  let response;
  try {
    response = await (save ? fetch(path, post) : fetch(`${path}?${new URLSearchParams(all)}`));
  } catch {
    const lost = save ? "That key was not saved: the" : "The";
    throw new Error(`${lost} review command has stopped. Earlier codes are safe; run it again and open its address.`);
  }
  const result = await response.json();
  if (!response.ok) throw new Error((save ? "That key was not saved. " : "") + result.error);
  return result;
}

function showReply(text, evidence) {
  const at = evidence ? text.indexOf(evidence) : -1;
  if (at < 0) return element("response").replaceChildren(...(text ? [text] : []));
  const mark = Object.assign(document.createElement("mark"), { textContent: evidence });
  element("response").replaceChildren(text.slice(0, at), mark, text.slice(at + evidence.length));
}

function showTurn(turn) {
  const { prediction } = turn;
  element("place").textContent = `Item ${current + 1} of ${settings.total} · conversation ${turn.conversation_id}, turn ${turn.turn}`;
  element("earlier").hidden = !turn.context;
  element("context").textContent = turn.context;
  element("context").scrollTop = element("context").scrollHeight;
  element("prompt").textContent = turn.prompt ?? "";
  element("prompt").scrollTop = 0;
  showReply(turn.response, prediction?.evidence);
  element("prediction").hidden = !prediction;
  if (prediction) {
    const name = NAMES[prediction.label === "MN" && prediction.refuses ? "MN+refuses" : prediction.label];
    const sure = prediction.confidence === null ? "" : ` (${Math.round(100 * prediction.confidence)}%)`;
    element("prediction").textContent = `Predicted: ${name}${sure}`;
  }
}

function showProgress() {
  const skipped = [...answers.values()].filter((answer) => answer === "skip").length;
  const coded = answers.size - skipped;
  const given = answers.get(current);
  const atEnd = current === settings.total;
  element("bar").value = coded;
  element("progress").textContent = `${coded} of ${settings.total} coded` + (skipped ? `, ${skipped} skipped` : "");
  element("done-title").textContent = skipped ? `${coded} coded, ${skipped} skipped` : `All ${coded} turns are coded`;
  element("skipped").hidden = !skipped;
  Object.assign(element("given"), { hidden: !given, textContent: NAMES[given] ?? "", className: `badge ${given?.slice(0, 2)}` });
  for (const button of document.querySelectorAll(".keys button")) {
    const { action } = button.dataset;
    if (action in NAMES) button.setAttribute("aria-pressed", action === given);
    button.disabled = action === "undo" ? !undoable.length : action === "back" ? current === 0 : atEnd;
  }
}

async function go(number) {
  const turn = number < settings.total ? await ask("/turn", { item: number }) : null;
  current = number;
  element("turn").hidden = !turn;
  element("done").hidden = Boolean(turn);
  if (turn) showTurn(turn);
  showProgress();
  window.scrollTo(0, 0);
}

// The first turn from `start`, wrapping round, that has this answer or none; else the closing screen.
function find(start, answer) {
  for (let step = 0; step < settings.total; step++) {
    const number = (start + step) % settings.total;
    if (answers.get(number) === answer) return number;
  }
  return settings.total;
}

async function save(number, answer) {
  await ask("/answers", { item: number, coder, answer: answer ?? "clear" }, true);
  if (answer) answers.set(number, answer);
  else answers.delete(number);
}

async function act(action) {
  if (action in NAMES && current < settings.total) {
    const before = answers.get(current);
    if (action !== "skip" || !before) { // Skipping a turn that has a code leaves the code.
      await save(current, action);
      undoable.push([current, before]);
      element("status").textContent = `Saved item ${current + 1}: ${NAMES[action]}`;
    }
    await go(find(current + 1));
  } else if (action === "undo" && undoable.length) {
    const [number, before] = undoable.at(-1);
    await save(number, before);
    undoable.pop();
    element("status").textContent = `Undid item ${number + 1}`;
    await go(number);
  } else if (action === "back" && current > 0) await go(current - 1);
  else if (action === "forward" && current < settings.total) await go(current + 1 < settings.total ? current + 1 : find(0));
  else if (action === "revisit" && current === settings.total) await go(find(0, "skip"));
  else if (action === "codebook") element("codebook").open = !element("codebook").open;
}

async function become(name) {
  element("coder").value = name.trim() || coder;
  const wanted = element("coder").value;
  const saved = (await ask("/answers", { coder: wanted })).answers;
  [coder, answers, undoable] = [wanted, new Map(saved), saved.map(([number]) => [number, undefined])];
  sessionStorage.setItem(settings.sample, coder);
  element("status").textContent = "";
  await go(find(0));
}

// Keys are handled one at a time. After a failure, those already waiting are dropped: they were meant for later turns.
let queue = Promise.resolve();
let failures = 0;
function enqueue(job) {
  const seen = failures;
  queue = queue.then(async () => {
    if (seen !== failures) return;
    try {
      await job();
      element("problem").hidden = true;
    } catch (error) {
      failures++;
      Object.assign(element("problem"), { hidden: false, textContent: error.message });
    }
  });
}

document.addEventListener("keydown", (event) => {
  if (event.target === element("coder")) {
    if (event.key === "Enter" || event.key === "Escape") element("coder").blur();
    return;
  }
  // By position too, since some keyboards need Shift for a digit.
  const action = KEYS[event.key.toLowerCase()] ?? KEYS[event.code.match(/^Digit(\d)$/)?.[1]];
  const clicks = event.key === "Enter" && event.target.matches("button, summary");
  if (!action || clicks || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat) enqueue(() => act(action));
});
document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-action]");
  if (!button) return;
  if (event.detail) button.blur(); // Or the space bar, pressed to scroll, would code the next turn.
  enqueue(() => act(button.dataset.action));
});
element("coder").addEventListener("change", () => enqueue(() => become(element("coder").value)));
enqueue(() => become(sessionStorage.getItem(settings.sample) ?? settings.coder));
