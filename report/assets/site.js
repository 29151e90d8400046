// Shows Explain's answer in place, and keeps the pages of sessions current. Pages work without it.
"use strict";

{
  const FOLLOW_EVERY_MS = 2000;

  /**
   * @param {string} tag
   * @param {string} className
   * @param {string} textContent
   * @returns {HTMLElement}
   */
  const textElement = (tag, className, textContent) =>
    Object.assign(document.createElement(tag), { className, textContent });

  /**
   * @param {string} query
   * @returns {Promise<HTMLElement[]>} the answer, or why there is none
   */
  const askModel = async (query) => {
    try {
      const answer = await (await fetch(`/api/explain${query}`, { method: "POST" })).json();
      if (answer.error) {
        return [textElement("p", "fail", `No explanation: ${answer.error}`)];
      }
      const caution = textElement("p", "soft", "Nothing in this answer has been checked.");
      return [textElement("pre", "", answer.explanation), caution];
    } catch {
      return [textElement("p", "fail", "No explanation: warpsmith serve does not answer.")];
    }
  };

  /** @param {HTMLFormElement} form */
  const explain = async (form) => {
    const box = form.parentElement?.querySelector(".explanation");
    // A disabled button would lose the keyboard's focus.
    if (!box || box.getAttribute("aria-busy") === "true") {
      return;
    }
    box.replaceChildren(textElement("p", "soft", "Asking the model. This can take a minute."));
    box.setAttribute("aria-busy", "true");
    box.replaceChildren(...(await askModel(new URL(form.action).search)));
    box.setAttribute("aria-busy", "false");
  };

  /** @param {Element} main */
  const refresh = async (main) => {
    const response = await fetch(location.href);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const latest = page.querySelector("main");
    if (latest && latest.innerHTML !== main.innerHTML) {
      main.replaceChildren(...Array.from(latest.childNodes));
    }
  };

  /** @param {Element} main */
  const follow = (main) => {
    setTimeout(async () => {
      if (!document.hidden) {
        // While the server is away, the page stays as it is.
        await refresh(main).catch(() => undefined);
      }
      follow(main);
    }, FOLLOW_EVERY_MS);
  };

  document.addEventListener("submit", (event) => {
    if (event.target instanceof HTMLFormElement && event.target.matches(".explain")) {
      event.preventDefault();
      explain(event.target);
    }
  });
  document.querySelectorAll("main[data-follows]").forEach(follow);
}
