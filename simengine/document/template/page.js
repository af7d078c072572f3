for (const box of document.querySelectorAll(".searchable")) {
  const input = box.querySelector("input");
  const calls = [...box.querySelectorAll("details")].map((node) => [node, node.textContent.toLowerCase()]);
  const filter = () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const [node, text] of calls) node.hidden = !words.every((word) => text.includes(word));
    const shown = calls.filter(([node]) => !node.hidden).length;
    box.querySelector("output").textContent = `${shown} of ${calls.length} shown`;
  };
  input.addEventListener("input", filter);
  box.querySelector(".search").hidden = false;
  filter();
}
