// Makes links lead into closed parts of the page, and keeps a selection on one side of a diff.
"use strict";

/** @param {string} fragment */
function reveal(fragment) {
  const target = document.getElementById(fragment.slice(1));
  for (let part = target?.closest("details"); part; part = part.parentElement?.closest("details")) {
    part.open = true;
  }
  target?.scrollIntoView();
}

// A link to the fragment that the address has already changes no hash.
document.addEventListener("click", ({ target }) => {
  const link = target instanceof Element ? target.closest("a") : null;
  if (link) reveal(link.hash);
});
window.addEventListener("hashchange", () => reveal(location.hash));
if (location.hash) reveal(location.hash);

document.addEventListener("pointerdown", ({ target }) => {
  if (target instanceof Element) target.closest(".diff")?.classList.toggle("selects-old", target.closest(".old") !== null);
});
