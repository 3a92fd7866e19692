// Whatever a job says reaches the page as text nodes, never as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const quiet = (text, tag = "span") => element(tag, { className: "quiet" }, text);

const tableRow = (tag, cells, className = "") =>
  element("tr", { className }, ...cells.map((cell) => element(tag, {}, cell)));

// Hides the element if there is no text. The same text again would be read out again.
function say(id, text) {
  const target = byId(id);
  if (target.textContent !== text) target.textContent = text;
  target.hidden = !text;
}

// Leaves the children that are the same alone, so that a selection or a tooltip lasts.
function fill(parent, children) {
  const old = [...parent.children];
  children.forEach((child, i) => {
    if (!old[i]) parent.append(child);
    else if (!old[i].isEqualNode(child)) old[i].replaceWith(child);
  });
  for (const extra of old.slice(children.length)) extra.remove();
}

const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
