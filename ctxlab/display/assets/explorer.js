// The window explorer. Transcript text reaches the page only through textContent.
(() => {
  if (customElements.get("ctxlab-explorer")) return;

  const STYLE = `
    :host { display: block; container-type: inline-size; font: 13px system-ui, sans-serif; scroll-margin: 8px;
            border: 1px solid #8886; border-radius: 6px; padding: 12px; }
    .controls { display: flex; flex-wrap: wrap; gap: 8px 12px; align-items: center; }
    .controls input[type=range], .controls input[type=search] { flex: 1; min-width: 160px; }
    .controls input[type=number] { width: 5em; }
    .strip { display: flex; height: 38px; margin: 6px 0; cursor: pointer; overflow: hidden; }
    .strip span:hover, .strip .picked { box-shadow: inset 0 -5px currentColor; }
    .legend button { border: 0; background: none; color: inherit; font: inherit; cursor: pointer; padding: 2px 10px 2px 0; }
    .legend .picked { font-weight: bold; text-decoration: underline; }
    i { display: inline-block; width: 10px; height: 10px; margin-right: 4px; }
    .rows { height: 260px; overflow: auto; margin-top: 8px; border-top: 1px solid #8886; position: relative; }
    table { width: 100%; border-collapse: collapse; table-layout: fixed; }
    th { position: sticky; top: 0; background: var(--jp-layout-color0, Canvas); }
    th, td { padding: 3px 6px; text-align: left; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
    tr > :nth-child(-n + 3) { width: 4.5em; text-align: right; }
    tr > :nth-child(4), tr > :nth-child(5) { width: 10em; }
    tbody tr, .found div { cursor: pointer; }
    tbody tr:hover, tbody .picked, .found div:hover { background: #4a90d933; }
    .found { max-height: 160px; overflow: auto; }
    .found div { padding: 2px 6px; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
    .source { overflow-wrap: anywhere; }
    pre { max-height: 280px; overflow: auto; white-space: pre-wrap; overflow-wrap: anywhere; position: relative;
          background: #8882; padding: 8px; margin: 0; }
    pre:empty { display: none; }
    @container (max-width: 600px) {
      tr > :is(:nth-child(1), :nth-child(3), :nth-child(5)) { display: none; }
      tr > :nth-child(4) { width: 10px; text-overflow: clip; padding-right: 0; }
    }`;
  const MOST_MATCHES = 200;
  const NO_TEXT = {
    reasoning: "The provider hides this thinking, so the log has only its size.",
    unlogged: "The agent does not log this part of its request, such as its system prompt and tools. Its size is what the rest leaves unexplained.",
    unlogged_history: "The log begins mid-conversation, so it lacks this text.",
    restored: "The agent put this back after the summary without logging it.",
  };

  const make = (tag, properties = {}, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };
  const number = (value) => Math.round(value).toLocaleString("en-US");

  const address = ({ item, call }) => (item ? `#item-${item}` : `#call-${call}`);

  class Explorer extends HTMLElement {
    connectedCallback() {
      if (this.shadowRoot) return;
      this.data = JSON.parse(this.dataset.view);
      this.calls = this.data.calls.map(([call, thread, turn, input, estimated]) => ({ call, thread, turn, input, estimated }));
      const range = { min: this.calls[0].call, max: this.calls.at(-1).call, oninput: (event) => this.show(+event.target.value) };
      this.slider = make("input", { type: "range", ariaLabel: "call", ...range });
      this.box = make("input", { type: "number", name: "call", ...range });
      this.turns = make("select", { name: "turn", onchange: () => this.show(+this.turns.value) });
      this.lastCalls = new Map(this.calls.map((call) => [this.turnName(call), call.call]));
      for (const [name, call] of this.lastCalls) this.turns.append(new Option(name, call));
      this.heading = make("p", { className: "heading" });
      this.strip = make("div", { className: "strip" });
      this.legend = make("div", { className: "legend" });
      this.body = make("tbody");
      this.source = make("p", { className: "source" });
      this.text = make("pre");
      const head = make("tr", {}, ...["from", "tokens", "turn", "label", "kind", "what"].map((name) => make("th", {}, name)));
      this.rows = make("div", { className: "rows" }, make("table", {}, make("thead", {}, head), this.body));
      this.query = make("input", { type: "search", placeholder: "Search the session's text", oninput: () => this.search() });
      this.found = make("div", { className: "found" });
      const controls = [make("label", {}, "Turn ", this.turns), make("label", {}, "Call ", this.box), this.slider, this.query];
      this.attachShadow({ mode: "open" }).append(
        make("style", {}, STYLE), make("div", { className: "controls" }, ...controls),
        this.found, this.heading, this.strip, this.legend, this.rows, this.source, this.text,
      );
      this.show(this.data.start);
      for (const link of document.querySelectorAll("main a:is([data-item], [data-call])")) link.href = address(link.dataset);
      const [, kind, wanted] = location.hash.match(/^#(item|call)-(\d+)$/) ?? [];
      if (kind) this.open({ [kind]: wanted });
    }

    // Shows an item in the call that is asked for if that held it, and otherwise in the first that did.
    // With no item, it shows the largest that has arrived since the call `since`, by default the one before.
    open({ item, call, since }, scroll = true) {
      item ??= this.arrival(+call, since ?? call - 1);
      const runs = this.data.runs.filter((run) => run[0] === +item);
      const held = !runs.length || runs.some(([, , first, last]) => first <= call && call <= last);
      this.show(held ? +call : Math.max(Math.min(...runs.map((run) => run[2])), this.calls[0].call));
      if (item) this.pick(this.shown.find((piece) => piece.item === +item) ?? { item: +item });
      if (scroll) this.scrollIntoView();
    }

    arrival(call, since) {
      const [firsts, sizes] = [new Map(), new Map()];
      for (const [item, , first, last, tokens] of this.data.runs) {
        firsts.set(item, Math.min(first, firsts.get(item) ?? first));
        if (first <= call && call <= last) sizes.set(item, (sizes.get(item) ?? 0) + tokens);
      }
      return [...sizes].filter(([item]) => firsts.get(item) > since).sort((a, b) => b[1] - a[1])[0]?.[0];
    }

    search() {
      const wanted = this.query.value.toLowerCase();
      const matches = [];
      let cut = 0;
      for (const [item, [, kind, , , , what, text, isCut]] of wanted.length > 1 ? Object.entries(this.data.items) : []) {
        const whole = `${what} ${text}`;
        const at = whole.toLowerCase().indexOf(wanted);
        cut += isCut;
        if (at >= 0) matches.push([item, `Item ${item}, ${kind}: …${whole.slice(Math.max(at - 20, 0), at + 160)}`]);
      }
      const first = matches.length > MOST_MATCHES ? ` The first ${MOST_MATCHES} are listed.` : "";
      const rest = cut ? ` Of ${number(cut)} long items, only the opening was searched; s.find() searches all.` : "";
      const rows = matches.slice(0, MOST_MATCHES).map(([item, text]) => make("div", { onclick: () => this.open({ item }, false) }, text));
      this.found.replaceChildren(...(wanted.length > 1 ? [make("p", {}, `Items that match: ${number(matches.length)}.${first}${rest}`), ...rows] : []));
    }

    turnName({ thread, turn }) {
      return thread === "main" ? `${turn}` : `${turn} of ${thread.slice(0, 18)}`;
    }

    // The window's pieces in order, shrunk or filled out to the call's input.
    pieces({ call, input }) {
      const merged = new Map();
      let total = 0;
      for (const [item, label, first, last, tokens] of this.data.runs) {
        if (first > call || last < call) continue;
        const key = `${item} ${label}`;
        if (!merged.has(key)) merged.set(key, { item, label, tokens: 0 });
        merged.get(key).tokens += tokens;
        total += tokens;
      }
      const pieces = [...merged.values()].sort((a, b) => this.data.items[a.item][0] - this.data.items[b.item][0]);
      for (const piece of pieces) piece.tokens *= Math.min(input / total, 1);
      return total < input ? [...pieces, { item: null, label: "unattributed", tokens: input - total }] : pieces;
    }

    swatch(label) {
      const swatch = make("i");
      swatch.style.background = this.data.labels[label][1];
      return swatch;
    }

    show(wanted) {
      const call = this.calls.find((candidate) => candidate.call === wanted);
      if (!call) return;
      this.slider.value = this.box.value = call.call;
      this.turns.value = this.lastCalls.get(this.turnName(call));
      const basis = call.estimated ? "an estimated" : "a reported";
      this.heading.textContent = `Call ${call.call}, turn ${this.turnName(call)}: ${basis} ${number(call.input)} tokens, first to last.`;
      this.source.textContent = "Click a row or a stripe for its text, or a label to list only that.";
      this.text.textContent = "";
      const totals = new Map();
      let offset = 0;
      this.shown = this.pieces(call);
      for (const piece of this.shown) {
        this.draw(piece, offset);
        totals.set(piece.label, (totals.get(piece.label) ?? 0) + piece.tokens);
        offset += piece.tokens;
      }
      this.strip.replaceChildren(...this.shown.map((piece) => piece.stripe));
      this.body.replaceChildren(...this.shown.map((piece) => piece.row));
      const labels = Object.keys(this.data.labels).filter((label) => totals.has(label));
      this.legend.replaceChildren(...labels.map((label) =>
        make("button", { value: label, onclick: () => this.only(label === this.label ? null : label) },
          this.swatch(label), `${this.data.labels[label][0]} ${number(totals.get(label))}`)));
      this.only(totals.has(this.label) ? this.label : null);
    }

    draw(piece, offset) {
      const [, kind = "", turn, , , what = ""] = this.data.items[piece.item] ?? [];
      const onclick = () => this.pick(piece);
      const [name, background] = this.data.labels[piece.label];
      piece.stripe = make("span", { title: `${name}, ${number(piece.tokens)} tokens: ${what || kind}`, onclick });
      Object.assign(piece.stripe.style, { flex: `${piece.tokens} 1 0`, background });
      const cells = [[number(offset)], [number(piece.tokens)], [`${turn ?? ""}`], [this.swatch(piece.label), name], [kind], [what]];
      const onkeydown = (event) => event.key === "Enter" && onclick();
      piece.row = make("tr", { onclick, onkeydown, tabIndex: 0 }, ...cells.map((content) => make("td", {}, ...content)));
    }

    only(label) {
      this.label = label;
      for (const piece of this.shown) piece.row.hidden = Boolean(label) && piece.label !== label;
      for (const button of this.legend.children) button.className = button.value === label ? "picked" : "";
    }

    pick(piece) {
      if (piece.row?.hidden) this.only(null);
      for (const other of this.shown) other.row.className = other.stripe.className = other === piece ? "picked" : "";
      const top = piece.row?.offsetTop - this.rows.scrollTop;
      if (top < 20 || top > this.rows.clientHeight - 20) this.rows.scrollTop = piece.row.offsetTop - this.rows.clientHeight / 2;
      const [, kind = "not on this page", , file, line, , text = "", isCut = true] = this.data.items[piece.item] ?? [];
      const where = line ? `, at line ${line} of ${file}` : "";
      const why = ` ${this.data.redacted ? "This page is redacted, so it has no text." : NO_TEXT[kind] ?? "The log holds no text for it."}`;
      const rest = isCut && this.data.command ? ` For all of it: ${this.data.command} ${piece.item}` : "";
      this.source.textContent = piece.item === null ? "Input that no logged item explains." : `Item ${piece.item}, ${kind}${where}.${text || isCut ? rest : why}`;
      const wanted = this.query.value.toLowerCase();
      const at = wanted ? text.toLowerCase().indexOf(wanted) : -1;
      const mark = make("mark", {}, text.slice(at, at + wanted.length));
      this.text.replaceChildren(...(at < 0 ? [text] : [text.slice(0, at), mark, text.slice(at + wanted.length)]));
      this.text.scrollTop = at < 0 ? 0 : mark.offsetTop - 40;
    }
  }

  customElements.define("ctxlab-explorer", Explorer);
  document.head.append(make("style", {}, `
    :is(main, .jp-Notebook):has(ctxlab-explorer) :is(a[data-item], a[data-call]) { cursor: pointer; text-decoration: underline; }
    :is(main, .jp-Notebook):has(ctxlab-explorer) .mark-rect.role-mark { cursor: pointer; }`));

  // A link, or a chart's mark whose row names an item or a call, opens the explorer of its page or notebook.
  document.addEventListener("click", (event) => {
    const place = event.target.closest("a[data-item], a[data-call]")?.dataset ?? event.target.__data__?.datum;
    const notebook = event.target.closest(".jp-Notebook");
    const explorer = (notebook ?? document).querySelector("ctxlab-explorer");
    if (!explorer || !(place?.item || place?.call) || place.event === "commit") return;
    event.preventDefault();
    if (!notebook) history.pushState(null, "", address(place)); // so that Back returns to the link
    explorer.open(place);
  }, true);
})();
