// A table that can be expanded, sorted and filtered.
(() => {
  if (customElements.get("ctxlab-table")) return;
  document.head.appendChild(document.createElement("style")).textContent = `
    ctxlab-table { display: block; overflow-x: auto; margin: 8px 0; }
    ctxlab-table table { margin: 0 0 4px !important; table-layout: auto !important; }
    ctxlab-table :is(th, td) { text-align: left !important; }
    ctxlab-table [data-number] { text-align: right !important; }
    ctxlab-table td[data-number] { white-space: nowrap; }
    ctxlab-table td:not([nowrap], [data-number]) { min-width: 9em; overflow-wrap: anywhere; }
    ctxlab-table th { cursor: pointer; }
    ctxlab-table.long table { display: block; max-height: 75vh; overflow: auto; }
    ctxlab-table.long th { position: sticky; top: 0; background: var(--jp-layout-color0, Canvas); }
    ctxlab-table.stacked :is(table, tbody, tr:not([hidden])) { display: block; }
    ctxlab-table.stacked thead { display: none; }
    ctxlab-table.stacked tr { padding: 5px 0; border-bottom: 1px solid #8886; }
    ctxlab-table.stacked td { display: inline-block; min-width: 0 !important; max-width: 100%; box-sizing: border-box; padding: 1px 12px 1px 0; border: 0; }
    ctxlab-table.stacked td::before { content: attr(data-heading) " "; opacity: 0.65; }
    ctxlab-table.stacked td code { min-width: 0; }
    ctxlab-table [aria-sort=ascending]::after { content: " ↑"; }
    ctxlab-table [aria-sort=descending]::after { content: " ↓"; }`;

  const unpack = (packed) => {
    const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
  };

  customElements.define("ctxlab-table", class extends HTMLElement {
    async connectedCallback() {
      if (this.begun) return;
      this.begun = true;
      if (this.dataset.rest) this.querySelector("tbody").insertAdjacentHTML("beforeend", await unpack(this.dataset.rest));
      this.rows = [...this.querySelectorAll("tbody tr")];
      this.most = this.rows.filter((row) => !row.hidden).length;
      this.cut = [...this.querySelectorAll("td[title]")].map((cell) => [cell.querySelector("a") ?? cell, cell.textContent, cell.title]);
      for (const th of this.querySelectorAll("th")) {
        Object.assign(th, { tabIndex: 0, onclick: () => this.sort(th), onkeydown: (e) => e.key === "Enter" && this.sort(th) });
      }
      this.more = Object.assign(document.createElement("button"), { onclick: () => this.show(!this.open) });
      this.filter = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter", oninput: () => this.show(this.open) });
      if (this.most < this.rows.length) this.prepend(this.filter); // above the rows, which would move it
      if (this.most < this.rows.length || this.cut.length) this.prepend(this.more, " ");
      this.show(false);
      const headings = [...this.querySelectorAll("th")].map((th) => th.textContent);
      for (const row of this.rows) [...row.cells].forEach((cell, n) => (cell.dataset.heading = headings[n]));
      new ResizeObserver(() => this.clientWidth !== this.width && requestAnimationFrame(() => this.fit())).observe(this);
      this.fit();
    }

    // A table that is too wide would hide its last figures, so each row then wraps, with its headings.
    fit() {
      this.width = this.clientWidth;
      this.classList.remove("stacked");
      this.classList.toggle("stacked", this.querySelector("table").scrollWidth > this.width + 1);
    }

    show(open) {
      this.open = open;
      const wanted = this.filter.value.toLowerCase();
      this.classList.toggle("long", open || wanted !== "");
      for (const [holder, , whole] of this.cut) holder.textContent = whole;
      this.rows.forEach((row, n) => {
        row.hidden = wanted ? !row.textContent.toLowerCase().includes(wanted) : !open && n >= this.most;
      });
      if (!open) for (const [holder, short] of this.cut) holder.textContent = short;
      this.more.textContent = open ? "Show less" : this.most < this.rows.length ? `Show all ${this.rows.length.toLocaleString("en-US")} rows` : "Show whole text";
    }

    sort(th) {
      const numeric = "number" in th.dataset;
      const down = th.ariaSort ? th.ariaSort === "ascending" : numeric;
      for (const other of th.parentElement.children) other.ariaSort = null;
      th.ariaSort = down ? "descending" : "ascending";
      const key = (row) => row.cells[th.cellIndex];
      const size = (row) => +(key(row).dataset.number ?? (down ? -1e300 : 1e300)); // the unknown comes last
      const compare = numeric ? (a, b) => size(a) - size(b) : (a, b) => key(a).textContent.localeCompare(key(b).textContent);
      this.querySelector("tbody").append(...this.rows.sort((a, b) => (down ? compare(b, a) : compare(a, b))));
      this.show(this.open);
    }
  });
})();
