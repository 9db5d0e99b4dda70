// Shows the pages that the server renders, and sends answers. It stores nothing in the browser.
const page = document.getElementById("page");
const problem = document.getElementById("problem");
const PATIENCE_MS = 20000;
let busy = false;

async function request(path, answer) {
  const reply = await fetch(path, {
    method: answer ? "PUT" : "GET",
    headers: { Authorization: `Bearer ${encodeURIComponent(location.hash.slice(1))}` },
    body: answer && JSON.stringify(answer),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const text = await reply.text();
  if (reply.ok) return { html: text };
  // Our refusals are plain sentences; anything else came from a proxy.
  return reply.headers.get("Content-Type")?.startsWith("text/plain") ? { refusal: text } : {};
}

// The page changes only once the server has the answer, so a failure leaves the form as it was.
async function go(path, answer) {
  if (busy) return;
  busy = true;
  problem.textContent = "";
  const { html, refusal } = await request(path, answer).catch(() => ({}));
  busy = false;
  if (html === undefined) {
    const cause = refusal ?? "The server cannot be reached. Try again in a moment.";
    problem.textContent = answer ? `Your answer may not be saved. ${cause}` : cause;
    problem.scrollIntoView();
    return;
  }
  page.innerHTML = html;
  const heading = page.querySelector("h1");
  document.title = heading.textContent;
  heading.tabIndex = -1;
  heading.focus();
  scrollTo(0, 0);
}

page.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = new FormData(event.target);
  const answer = { comment: fields.get("comment") };
  if (fields.has("rely")) answer.rely = fields.get("rely") === "yes";
  else answer.ratings = [...fields].filter(([name]) => name !== "comment").map(([, n]) => Number(n));
  go(`steps/${event.target.dataset.step}`, answer);
});

page.addEventListener("click", (event) => {
  if (event.target.dataset.go) go(event.target.dataset.go);
});

// Another person's link, pasted into this tab, must not inherit this page.
addEventListener("hashchange", () => location.reload());

if (location.hash.length > 1) go("welcome");
else problem.textContent = "Open the whole personal link that you were sent.";
