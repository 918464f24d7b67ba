// Adds a button that copies a command or a snippet.
if (!customElements.get("ctxlab-copy")) {
  customElements.define("ctxlab-copy", class extends HTMLElement {
    connectedCallback() {
      if (this.querySelector("button")) return;
      const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
      button.onclick = () => {
        getSelection().selectAllChildren(this.querySelector("code"));
        button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C"; // it works from file:// too
      };
      this.append(" ", button);
    }
  });
}
