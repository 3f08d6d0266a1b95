// Keeps the dashboard's figures current, and signs in with a secret that follows # in the link.

const REFRESH_MS = 15_000;

function takeSecret() {
  const given = location.hash.slice(1);
  if (!given) return;
  history.replaceState(null, "", location.pathname);
  const secret = document.getElementById("secret");
  if (!secret) return; // Signed in already.
  secret.value = decodeURIComponent(given);
  secret.form.submit();
}

takeSecret();
addEventListener("hashchange", takeSecret);

async function refresh() {
  const live = document.getElementById("live");
  if (document.hidden || live.contains(document.activeElement)) return;
  const reply = await fetch(location.pathname).catch(() => null);
  const page = new DOMParser().parseFromString(reply?.ok ? await reply.text() : "", "text/html");
  const fresh = page.getElementById("live");
  document.getElementById("stale").hidden = Boolean(fresh);
  if (fresh) live.replaceWith(fresh);
}

if (document.getElementById("live")) setInterval(refresh, REFRESH_MS);
