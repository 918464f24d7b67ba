// The window explorer. Transcript text reaches the page only through textContent.
(() => {
  if (customElements.get("ctxlab-explorer")) return;

  const STYLE = `
    :host { display: block; font: 13px system-ui, sans-serif; color: #222; background: #fff;
            border: 1px solid #ddd; border-radius: 6px; padding: 12px; }
    .controls { display: flex; flex-wrap: wrap; gap: 12px; align-items: center; }
    .controls input[type=range] { flex: 1; min-width: 160px; }
    .controls input[type=number] { width: 5em; }
    .strip { display: flex; height: 38px; margin: 6px 0; cursor: pointer; overflow: hidden; }
    .strip span:hover, .strip .picked { box-shadow: inset 0 -5px #000; }
    .legend button { border: 0; background: none; font: inherit; cursor: pointer; padding: 2px 10px 2px 0; }
    .legend .picked { font-weight: bold; text-decoration: underline; }
    i { display: inline-block; width: 10px; height: 10px; margin-right: 4px; }
    .rows { height: 300px; overflow: auto; margin-top: 8px; border-top: 1px solid #ddd; position: relative; }
    table { width: 100%; border-collapse: collapse; table-layout: fixed; }
    th { position: sticky; top: 0; background: #fff; }
    th, td { padding: 3px 6px; text-align: left; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
    tr > :nth-child(-n + 3) { width: 4.5em; text-align: right; }
    tr > :nth-child(4), tr > :nth-child(5) { width: 10em; }
    tbody tr { cursor: pointer; }
    tbody tr:hover, tbody .picked { background: #e9f1fa; }
    pre { max-height: 280px; overflow: auto; white-space: pre-wrap; overflow-wrap: anywhere;
          background: #f6f6f6; padding: 8px; margin: 0; }
    pre:empty { display: none; }`;

  const make = (tag, properties = {}, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };
  const number = (value) => Math.round(value).toLocaleString("en-US");

  class Explorer extends HTMLElement {
    connectedCallback() {
      if (this.shadowRoot) return;
      this.data = JSON.parse(this.dataset.window);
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
      const controls = [make("label", {}, "Turn ", this.turns), make("label", {}, "Call ", this.box), this.slider];
      this.attachShadow({ mode: "open" }).append(
        make("style", {}, STYLE), make("div", { className: "controls" }, ...controls),
        this.heading, this.strip, this.legend, this.rows, this.source, this.text,
      );
      this.show(this.data.start);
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
      swatch.style.background = this.data.colours[label];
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
      const labels = Object.keys(this.data.colours).filter((label) => totals.has(label));
      this.legend.replaceChildren(...labels.map((label) =>
        make("button", { value: label, onclick: () => this.only(label === this.label ? null : label) },
          this.swatch(label), `${label} ${number(totals.get(label))}`)));
      this.only(totals.has(this.label) ? this.label : null);
    }

    draw(piece, offset) {
      const [, kind = "", turn, , , what = ""] = this.data.items[piece.item] ?? [];
      const onclick = () => this.pick(piece);
      piece.stripe = make("span", { title: `${piece.label}, ${number(piece.tokens)} tokens: ${what || kind}`, onclick });
      Object.assign(piece.stripe.style, { flex: `${piece.tokens} 1 0`, background: this.data.colours[piece.label] });
      const cells = [[number(offset)], [number(piece.tokens)], [`${turn ?? ""}`], [this.swatch(piece.label), piece.label], [kind], [what]];
      const onkeydown = (event) => event.key === "Enter" && onclick();
      piece.row = make("tr", { onclick, onkeydown, tabIndex: 0 }, ...cells.map((content) => make("td", {}, ...content)));
    }

    only(label) {
      this.label = label;
      for (const piece of this.shown) piece.row.hidden = Boolean(label) && piece.label !== label;
      for (const button of this.legend.children) button.className = button.value === label ? "picked" : "";
    }

    pick(piece) {
      if (piece.row.hidden) this.only(null);
      for (const other of this.shown) other.row.className = other.stripe.className = other === piece ? "picked" : "";
      const top = piece.row.offsetTop - this.rows.scrollTop;
      if (top < 20 || top > this.rows.clientHeight - 20) this.rows.scrollTop = piece.row.offsetTop - this.rows.clientHeight / 2;
      const [, kind, , file, line, , text = "", length] = this.data.items[piece.item] ?? [];
      const where = line ? `at line ${line} of ${file}` : "not in the log";
      const rest = length ? ` The first ${number(text.length)} characters; ctxlab text SESSION ${piece.item} prints all.` : "";
      this.source.textContent = piece.item === null ? "Input that no logged item explains." : `Item ${piece.item}, ${kind}, ${where}.${rest}`;
      this.text.textContent = text;
    }
  }

  customElements.define("ctxlab-explorer", Explorer);
})();
