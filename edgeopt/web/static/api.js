// Asks the box. A failure is an Error whose message is for people.

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if the box did not answer
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** All tabs share one login, so the box must refuse this one once it shows another's name. */
const SHOWN_USER = { "Edgeopt-User": document.body.dataset.user ?? "" };
const ANOTHER_USER = 412;
let wasWriteRefused = false;

/**
 * @param {string} address
 * @param {RequestInit} options
 * @param {string} silence what to say if no answer comes
 * @returns {Promise<any>}
 */
async function ask(address, options, silence) {
  const headers = { ...options.headers, ...SHOWN_USER };
  const response = await fetch(address, { ...options, headers }).catch(() => null);
  if (!response) throw new Refusal(silence, 0);
  if (response.status === 401) {
    location.assign(`/login?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
  if (response.status === ANOTHER_USER) {
    // A reload would wipe out the words that say that it was not done.
    wasWriteRefused ||= Boolean(options.method);
    if (!wasWriteRefused) location.reload();
  }
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  const words = response.status === 413 ? "That is too large." : silence;
  throw new Refusal(body?.error ?? words, response.ok ? 0 : response.status);
}

/** @param {string} address */
export function read(address, timeoutMs = 20_000) {
  return ask(address, { signal: AbortSignal.timeout(timeoutMs) }, "The box does not answer.");
}

/**
 * @param {string} address
 * @param {object} content sent as JSON, unless it is a form or a file
 */
export function write(address, content, method = "POST") {
  const isUpload = content instanceof FormData || content instanceof Blob;
  /** @type {RequestInit} */
  const options = isUpload
    ? { method, body: content }
    : {
        method,
        body: JSON.stringify(content),
        headers: { "Content-Type": "application/json" },
        signal: AbortSignal.timeout(30_000),
      };
  return ask(address, options, "The box did not answer, so this may not have been done.");
}

/** @param {unknown} error */
export const wordsOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} name */
export const machineAddress = (name) => `/machines/${encodeURIComponent(name)}`;

/** Leads to the answer that stood then. @type {(name: string, ts: string) => string} */
export const momentAddress = (name, ts) =>
  `${machineAddress(name)}/at?${new URLSearchParams({ time: ts })}`;
