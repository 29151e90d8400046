// Shows any two versions side by side. It only copies nodes that are in the page already.
"use strict";

/**
 * @param {HTMLSelectElement} choice
 * @returns {Element[]}
 */
function linesOf(choice) {
  return Array.from(document.querySelectorAll(`#${choice.value} .line`));
}

/**
 * Pairs the lines of a longest common subsequence, and sets those between them side by side.
 * @param {Element[]} left
 * @param {Element[]} right
 * @returns {{sides: (number | undefined)[], isChanged: boolean}[]}
 */
function aligned(left, right) {
  const [before, after] = [left, right].map((lines) => lines.map((line) => line.textContent));
  const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      common[i][j] = before[i] === after[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const rows = [];
  for (let i = 0, j = 0; i < before.length || j < after.length; ) {
    const [hasLeft, hasRight] = [i < before.length, j < after.length];
    const isChanged = before[i] !== after[j];
    const takesBoth = hasLeft && hasRight && (!isChanged || common[i + 1][j + 1] === common[i][j]);
    const takesLeft = takesBoth || (hasLeft && common[i + 1][j] === common[i][j]);
    rows.push({ sides: [takesLeft ? i++ : undefined, takesBoth || !takesLeft ? j++ : undefined], isChanged });
  }
  return rows;
}

const choices = Array.from(document.querySelectorAll("select"));

function compare() {
  const versions = choices.map(linesOf);
  const body = document.createElement("tbody");
  for (const { sides, isChanged } of aligned(versions[0], versions[1])) {
    const row = body.insertRow();
    sides.forEach((index, side) => {
      const [number, code] = [row.insertCell(), row.insertCell()];
      number.className = code.className = "absent";
      if (index === undefined) return;
      number.className = "number";
      number.textContent = String(index + 1);
      code.className = isChanged ? ["removed", "added"][side] : "kept";
      code.append(versions[side][index].cloneNode(true));
    });
  }
  document.querySelectorAll("#compared tbody").forEach((old) => old.replaceWith(body));
}

choices.forEach((choice) => choice.addEventListener("change", compare));
if (choices.length) compare();
