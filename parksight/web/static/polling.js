// Asks the server again and again, and says so whenever the last answer is too old to be trusted.

const STALE_MS = 5000;
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** The JSON at `path`, with a limit on how long it may take. */
export async function fetchJson(path, request = {}, milliseconds = STALE_MS) {
  let response, answer;
  try {
    response = await fetch(path, { ...request, signal: AbortSignal.timeout(milliseconds) });
    answer = await response.json();
  } catch {
    throw new Error("The server does not answer.");
  }
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(answer.detail ?? response.statusText);
  return answer;
}

/**
 * Calls `show(answer, isCurrent)` with each answer from `api/${path}`, for as long as `active()`.
 * `path` may be a function. `fail(error)` is called on an error, and when what was shown has aged.
 * A `show` that waits for something must draw nothing afterwards unless `isCurrent()`.
 */
export async function poll({ path, show, fail, active = () => true, pause = 1000 }) {
  // The wall clock, since timers stand still while a phone sleeps.
  let askedAt = Date.now();
  let hasFailed = false;
  const isFresh = (time) => Math.abs(Date.now() - time) <= STALE_MS;
  const giveUp = (error) => {
    hasFailed = true;
    fail(error);
  };
  const checkAge = () => hasFailed || isFresh(askedAt) || giveUp(new Error("Waiting for the server."));
  const timer = setInterval(checkAge, 250);
  document.addEventListener("visibilitychange", checkAge);

  while (active()) {
    const asked = Date.now();
    try {
      if (!document.hidden) {
        const answer = await fetchJson(`api/${typeof path === "function" ? path() : path}`);
        if (isFresh(asked)) await Promise.race([show(answer, () => isFresh(asked)), sleep(STALE_MS)]);
        if (isFresh(asked)) [askedAt, hasFailed] = [asked, false];
      }
    } catch (error) {
      giveUp(error);
    }
    await sleep(pause);
  }
  clearInterval(timer);
  document.removeEventListener("visibilitychange", checkAge);
}
