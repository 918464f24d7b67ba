// Draws each chart whose specification the page holds. One with no width of its own takes the page's, so that its
// text keeps its size. That is done here and not in the notebooks, because such a width freezes JupyterLab.
for (const holder of document.querySelectorAll("script.spec")) {
  const spec = JSON.parse(holder.textContent);
  const single = (spec.mark || spec.layer) && !["row", "column", "facet"].some((channel) => spec.encoding?.[channel]);
  // Vega would count a legend's rows before it knows the width, and then cut the last one off.
  const legend = spec.config?.legend;
  if (legend) legend.columns = Math.max(1, Math.floor((holder.parentElement.clientWidth - 70) / 135));
  vegaEmbed(holder.parentElement, single ? { width: "container", ...spec } : spec, { actions: false });
}
