// What a rater has entered and the server does not have yet: ticks and a comment, never a case.
// A draft stays in this browser until its answer is saved, so it outlives a reload or a closed tab.
const storage = (() => {
  try {
    // Storage that is full, or a private window's, may be there and yet take nothing.
    localStorage.setItem("review", "");
    localStorage.removeItem("review");
    return localStorage;
  } catch {
    return {}; // Where the browser forbids storage, drafts last as long as the page.
  }
})();
// Enough of the link to tell raters apart, and far too little to stand in for it.
const prefix = `review ${location.hash.slice(1, 9)} `;

export const entries = (form) => {
  const ticks = [...form.querySelectorAll(":checked")].map((input) => [input.name, input.value]);
  return { ...Object.fromEntries(ticks), comment: form.elements.comment.value };
};

export function fill(form, values) {
  for (const input of form.querySelectorAll("input")) input.checked = values[input.name] === input.value;
  form.elements.comment.value = values.comment;
}

// The server trims comments, so white space alone is no change.
const spelt = (values) => JSON.stringify({ ...values, comment: values.comment.trim() });
export const same = (first, second) => spelt(first) === spelt(second);

export const read = (step) => JSON.parse(storage[prefix + step] ?? "null");

export function keep(step, draft) {
  storage[prefix + step] = JSON.stringify(draft);
}

export function drop(step) {
  delete storage[prefix + step];
}

export const steps = () =>
  Object.keys(storage)
    .filter((key) => key.startsWith(prefix))
    .map((key) => Number(key.slice(prefix.length)))
    .sort((a, b) => a - b);
