// Draws each chart whose specification the page holds.
for (const spec of document.querySelectorAll("script.spec")) {
  vegaEmbed(spec.parentElement, JSON.parse(spec.textContent), { actions: false });
}
