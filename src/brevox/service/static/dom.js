// Elements are built from nodes and text, never from markup, so a name is always only text.

export const find = (selector, root = document) => root.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function button(label, action, attributes = {}) {
  const node = html("button", { type: "button", ...attributes }, label);
  node.addEventListener("click", action);
  return node;
}

export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/** Runs `action`, and shows its failure in the `.problem` that is a child of `root`. */
export async function reporting(root, action) {
  const problem = find(":scope > .problem", root);
  problem.textContent = "";
  try {
    await action();
  } catch (error) {
    problem.textContent = sentence(error.message);
  }
}

/** The button is not disabled meanwhile, because that would drop the keyboard's focus. */
export function onSubmit(form, action) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.classList.contains("busy")) return;
    form.classList.add("busy");
    await reporting(form, action);
    form.classList.remove("busy");
  });
}

export function showNotes(root, notes) {
  const items = notes.filter(Boolean).map((note) => html("li", {}, sentence(note)));
  const list = find(".notes", root);
  // A screen reader would read out an unchanged note again.
  if (list.textContent !== items.map((item) => item.textContent).join("")) {
    list.replaceChildren(...items);
  }
}

export function reveal(panel) {
  panel.hidden = false;
  panel.scrollIntoView({ block: "nearest" });
}

/** Resolves to the key of the choice, or to "" if the question is dismissed. */
export function ask(title, text, choices) {
  const dialog = find("#question");
  find("h2", dialog).replaceChildren(...title);
  find("p", dialog).textContent = text;
  return new Promise((resolve) => {
    const choice = (label, key, attributes) =>
      button(label, () => { dialog.close(); resolve(key); }, attributes);
    find(".actions", dialog).replaceChildren(
      ...Object.entries(choices).map(([key, label]) => choice(label, key, { class: "primary" })),
      choice("Cancel", "", { autofocus: "" }),
    );
    // The event comes late, so it may be the last question's.
    dialog.onclose = () => { if (!dialog.open) resolve(""); };
    dialog.showModal();
  });
}
