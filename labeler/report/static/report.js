// A long reply scrolls in its box, so bring its evidence into view whenever the box appears.
const appearing = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    const mark = target.querySelector("mark");
    if (mark.offsetTop + mark.offsetHeight > target.clientHeight) target.scrollTop = mark.offsetTop - 24;
    appearing.unobserve(target);
  }
});
document.querySelectorAll(".reply > mark").forEach((mark) => appearing.observe(mark.parentNode));

// Filters the example turns. Without scripts they are all shown.
(() => {
  const form = document.getElementById("filters");
  if (!form) return;
  const [search, label, domain, shown, more] = ["search", "label", "domain", "shown", "more"].map((id) => document.getElementById(id));
  const turns = [...document.querySelectorAll(".example")].map((node) => ({ node, text: node.textContent.toLowerCase() }));
  const PAGE = 6;
  let limit = PAGE;

  function update() {
    const words = search.value.toLowerCase().split(/\s+/);
    let matches = 0;
    for (const { node, text } of turns) {
      const match =
        (!label.value || node.dataset.label === label.value) &&
        (!domain.value || node.dataset.domain.split(" ").includes(domain.value)) &&
        words.every((word) => text.includes(word));
      node.hidden = !match || ++matches > limit;
    }
    shown.textContent = matches ? `Showing ${Math.min(matches, limit)} of ${matches} matching turns.` : "No turn matches.";
    more.hidden = matches <= limit;
  }

  // A square of a strip links to its turn, which a filter may have hidden.
  function reveal(hash) {
    const node = document.getElementById(hash.slice(1));
    if (node?.classList.contains("example")) node.hidden = false;
  }

  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => { limit = PAGE; update(); });
  more.addEventListener("click", () => { limit += 4 * PAGE; update(); });
  document.addEventListener("click", (event) => reveal(event.target.hash ?? ""));
  update();
  reveal(location.hash);
})();

// Paper cannot be unfolded.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((node) => { node.open = true; }));
