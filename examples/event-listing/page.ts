export interface Listing {
  event: string;
  title: string;
  text: string;
  operationId: string;
}

export function renderListingsPage(listings: Listing[]): string {
  const articles = listings.toReversed().map(
    ({ event, title, text, operationId }) => `
  <article>
    <h2>${escapeHtml(title)}</h2>
    <p>${escapeHtml(text)}</p>
    <small>${escapeHtml(event)} · operation ${escapeHtml(operationId)}</small>
  </article>`,
  );
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>What's on</title>
<style>
  :root { color-scheme: light dark; font: 1.1rem/1.5 Georgia, serif }
  main { max-width: 38rem; margin: 3rem auto; padding: 0 1rem }
  article { border-top: 1px solid #8886; padding: .5rem 0 1.5rem }
  article p { white-space: pre-wrap }
  small { font: .75rem ui-monospace, monospace; opacity: .75 }
</style>
<main>
  <h1>What's on at the library</h1>
  ${articles.join("") || "<p>Nothing is listed yet. Approve a listing in Countersign, and reload.</p>"}
</main>
</html>`;
}

function escapeHtml(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
