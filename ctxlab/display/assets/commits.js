// Shows one commit's part of the view at a time. Each is kept in a template until it is picked.
(() => {
  if (customElements.get("ctxlab-commits")) return;
  document.head.appendChild(document.createElement("style")).textContent = `
    ctxlab-commits { display: block; border: 1px solid #8886; border-radius: 6px; padding: 12px; scroll-margin: 8px; }
    ctxlab-commits select { max-width: 100%; }
    ctxlab-commits h3 { font-size: 15px !important; margin: 14px 0 0 !important; }
    :is(main, .jp-Notebook):has(ctxlab-commits) a[data-episode] { cursor: pointer; text-decoration: underline; }`;

  customElements.define("ctxlab-commits", class extends HTMLElement {
    connectedCallback() {
      this.picker = this.querySelector("select");
      this.picker.onchange = () => this.show();
      const wanted = location.hash.match(/^#commit-(\d+)$/)?.[1];
      if (wanted) this.picker.value = wanted;
      this.show();
      if (wanted) this.scrollIntoView();
    }

    show() {
      const part = this.querySelector(`template[data-episode="${this.picker.value}"]`);
      this.querySelector(".picked").replaceChildren(part?.content.cloneNode(true) ?? "That commit is not on this page.");
    }
  });

  // A link, or a commit's mark in a chart, picks it in the view of its page or notebook.
  document.addEventListener("click", (event) => {
    const place = event.target.closest("a[data-episode]")?.dataset ?? event.target.__data__?.datum;
    const view = (event.target.closest(".jp-Notebook") ?? document).querySelector("ctxlab-commits");
    if (!view || !place?.episode) return;
    // So that Back returns to the link.
    if (!event.target.closest(".jp-Notebook")) history.pushState(null, "", `#commit-${place.episode}`);
    view.picker.value = place.episode;
    view.show();
    view.scrollIntoView();
  }, true);
})();
