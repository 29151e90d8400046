// Shows the diff of any two versions. It only copies nodes that are in the page already.
"use strict";

/** @typedef {{isChanged: boolean, sides: [Element[], Element[]]}} Block */

/**
 * The blocks of a longest common subsequence of lines, and those between them.
 * @param {Element[]} left
 * @param {Element[]} right
 * @returns {Block[]}
 */
function blocksOf(left, right) {
  const [before, after] = [left, right].map((rows) => rows.map((row) => row.lastElementChild?.textContent));
  const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      common[i][j] = before[i] === after[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {Block[]} */
  const blocks = [];
  for (let i = 0, j = 0; i < before.length || j < after.length; ) {
    const isChanged = before[i] !== after[j];
    if (blocks[blocks.length - 1]?.isChanged !== isChanged) blocks.push({ isChanged, sides: [[], []] });
    const { sides } = blocks[blocks.length - 1];
    const isRemoved = isChanged && i < before.length && common[i + 1][j] === common[i][j];
    if (!isChanged || isRemoved) sides[0].push(left[i++]);
    if (!isRemoved) sides[1].push(right[j++]);
  }
  return blocks;
}

/**
 * @param {string} className
 * @param {Node[]} children
 * @returns {HTMLElement}
 */
function division(className, children) {
  const element = document.createElement("div");
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * As the template `diff` lays it out.
 * @param {Block} block
 * @returns {HTMLElement}
 */
function shownBlock({ isChanged, sides }) {
  const shownSides = sides.map((rows, side) => {
    const copies = rows.map((row, index) => {
      const cells = Array.from(row.children, (cell) => cell.cloneNode(true));
      const copy = division(isChanged ? ["row removed", "row added"][side] : "row", cells);
      if (!isChanged && side === 1) copy.dataset.old = sides[0][index].firstElementChild?.textContent ?? "";
      return copy;
    });
    return division(["old", "new"][side], copies);
  });
  return division(isChanged ? "block changed" : "block kept", shownSides);
}

const choices = Array.from(document.querySelectorAll("select"));

function compare() {
  if (choices.length === 0) return;
  const [left, right] = choices.map((choice) => Array.from(document.querySelectorAll(`#${choice.value} .row`)));
  document.querySelector("#compared .hunk")?.replaceWith(division("hunk", blocksOf(left, right).map(shownBlock)));
}

choices.forEach((choice) => choice.addEventListener("change", compare));
// Back restores the menus after this script has run, and sends no `change`.
window.addEventListener("pageshow", () => setTimeout(compare));
compare();
