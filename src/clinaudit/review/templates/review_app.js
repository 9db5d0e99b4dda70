// Shows the pages that the server renders, and sends answers. Whatever is on a form when the
// rater leaves it is kept: a whole answer goes to the server, and part of one stays as a draft.
import * as drafts from "./drafts.js";
import * as pictures from "./pictures.js";

const [page, notice, waiting] = ["page", "notice", "waiting"].map((id) => document.getElementById(id));
const link = location.hash;
const PATIENCE_MS = 20000;
const DOUBLE_TAP_MS = 500;
const LONGEST_HISTORY = 50;
const UNKNOWN_LINK = 401, NOT_FOUND = 404, NEWER_ANSWER = 409, CLOSED = 410;

let place; // The address of the page on show, such as "steps/3".
let form; // Its form, if it is a step,
let saved; // and what the server holds for it.
let byPointer = false;
let queue = Promise.resolve();

class Failure extends Error {
  constructor(status, message = "The server cannot be reached. Try again in a moment.") {
    super(message);
    this.status = status;
  }
}

async function request(path, answer) {
  waiting.textContent = answer ? "Saving…" : "Loading…";
  let reply, text;
  try {
    reply = await fetch(path, {
      method: answer ? "PUT" : "GET",
      headers: { Authorization: `Bearer ${encodeURIComponent(link.slice(1))}` },
      body: answer && JSON.stringify(answer),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await reply.text();
  } catch {
    throw new Failure();
  }
  if (reply.ok) return text;
  // Our refusals are plain sentences; anything else came from a proxy.
  throw reply.headers.get("Content-Type")?.startsWith("text/plain") ? new Failure(reply.status, text) : new Failure();
}

function tell(text, label, action) {
  notice.replaceChildren(Object.assign(document.createElement("p"), { textContent: text }));
  if (label) notice.append(Object.assign(document.createElement("button"), { textContent: label, onclick: action }));
}

const isChanged = () => Boolean(form) && !drafts.same(drafts.entries(form), saved);
const isWhole = () => [...form.querySelectorAll("fieldset")].every((group) => group.querySelector(":checked"));

function keepDraft() {
  const { step, revision } = form.dataset;
  if (isChanged()) drafts.keep(step, { revision, values: drafts.entries(form) });
  else drafts.drop(step);
  form.querySelector(".unsaved").hidden = !isChanged();
}

function restoreDraft() {
  const draft = drafts.read(form.dataset.step);
  if (!draft) return;
  const putBack = () => {
    drafts.fill(form, draft.values);
    keepDraft();
  };
  if (draft.revision === form.dataset.revision || drafts.same(draft.values, saved)) return putBack();
  drafts.drop(form.dataset.step);
  const text = "A newer answer to this step was saved, perhaps in another tab. It is shown here, and what you entered did not replace it.";
  tell(text, "Put back what I entered", () => {
    putBack();
    notice.replaceChildren();
    form.querySelector("[type=submit]").focus();
  });
}

function mentionDrafts() {
  if (place === "closed") return drafts.steps().forEach(drafts.drop);
  const [step] = drafts.steps();
  if (step) tell("Something that you entered is not saved yet.", "Go to it", () => go(`steps/${step}`));
}

// A page gets an entry of its own in the browser's history, unless it is `replacing` the one there.
function show(html, replacing) {
  page.innerHTML = html;
  const heading = page.querySelector("h1");
  const from = place;
  place = heading.dataset.place;
  if (replacing || place === from) history.replaceState({ ...history.state, place }, "");
  else history.pushState({ place, from }, "");
  form = page.querySelector("form");
  saved = form && drafts.entries(form);
  if (form) restoreDraft();
  else mentionDrafts();
  page.querySelectorAll(".viewer").forEach(pictures.connect);
  document.title = heading.textContent;
  heading.tabIndex = -1;
  heading.focus();
  scrollTo(0, 0);
}

// Returns the page that follows, once the server has the answer.
async function save() {
  keepDraft();
  const { step, revision } = form.dataset;
  const values = drafts.entries(form);
  const { comment, rely, ...items } = values;
  const given = rely ? { rely: rely === "yes" } : { ratings: Object.values(items).map(Number) };
  try {
    const html = await request(`steps/${step}`, { ...given, comment, revision: Number(revision) });
    if (isChanged()) form.dataset.revision = Number(revision) + 1;
    saved = values;
    keepDraft();
    return html;
  } catch (failure) {
    const fate = [CLOSED, UNKNOWN_LINK].includes(failure.status) ? "was not" : "may not be";
    failure.message = `Your answer ${fate} saved. ${failure.message}`;
    throw failure;
  }
}

async function open(path, replacing) {
  if (isChanged() && isWhole()) await save();
  show(await request(path === "closed" ? "welcome" : path), replacing);
}

// The page changes only on a reply, so any other failure leaves the form as it was.
async function recover(failure) {
  if (place && history.state?.place !== place) history.pushState({ place }, "");
  if (failure.status === NEWER_ANSWER) return show(await request(place), true);
  if (failure.status === CLOSED || (failure.status === NOT_FOUND && !place)) {
    const lost = isChanged();
    show(await request("welcome"), true);
    if (!lost) return;
  }
  throw failure;
}

function setBusy(busy) {
  page.ariaBusy = busy;
  for (const control of page.querySelectorAll("input, textarea, button")) control.disabled = busy;
}

// Tasks run one after another, and meanwhile the controls are plainly off.
function run(task) {
  queue = queue.then(async () => {
    const [focused, before] = [document.activeElement, page.firstElementChild];
    notice.replaceChildren();
    setBusy(true);
    await task().catch(recover).catch((failure) => {
      tell(failure.message, place ? "" : "Try again", () => location.reload());
    });
    waiting.textContent = "";
    if (byPointer && page.firstElementChild !== before) {
      // The second half of a double tap would land on whatever the new page has in that spot.
      setBusy(true);
      await new Promise((resume) => setTimeout(resume, DOUBLE_TAP_MS));
    }
    setBusy(false);
    if (page.contains(focused)) focused.focus({ preventScroll: true });
  });
}

function go(path) {
  // Our Back and the browser's walk the same history, until the browser starts to forget its start.
  if (path === history.state?.from && history.length < LONGEST_HISTORY) {
    setBusy(true);
    history.back();
  } else run(() => open(path));
}

page.addEventListener("input", (event) => form?.contains(event.target) && keepDraft());
page.addEventListener("click", (event) => {
  const button = event.target.closest("[data-go]:enabled");
  if (button) go(button.dataset.go);
});
page.addEventListener("submit", (event) => {
  event.preventDefault();
  run(async () => show(await save()));
});

addEventListener("pointerdown", () => (byPointer = true));
addEventListener("keydown", () => (byPointer = false));

addEventListener("popstate", ({ state }) => {
  // Another person's link, pasted into this tab, must not inherit this page.
  if (location.hash !== link) return location.reload();
  const path = state?.place ?? "welcome";
  run(() => open(path, true));
});

// The draft would be kept, but until the rater returns the analysis would count the old answer.
addEventListener("beforeunload", (event) => {
  if (isChanged() && form.dataset.revision !== "0") event.preventDefault();
});

if (link.length > 1) run(() => open(history.state?.place ?? "welcome", true));
else tell("Open the whole personal link that you were sent.");
