import { REFRESH_HEADER, REFRESH_MS, type Refresh, VERSION_HEADER, ZONE_COOKIE, ZONE_HEADER } from '../src/protocol.ts';
import { setText } from './messages.ts';
import { updatePage } from './update.ts';

export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const SOON_MS = 500;
const ANSWER_MS = 4000;

let updatedAt = new Date();
let timer: number | undefined;
/** Only the answer to the latest request is shown, since an earlier one may be from before an action. */
let latest = 0;

const main = (): HTMLElement => document.getElementById('main') as HTMLElement;

export function keepCurrent(): void {
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API exists only on HTTPS.
  document.cookie = `${ZONE_COOKIE}=${encodeURIComponent(ZONE)}; path=/; max-age=31536000; samesite=lax`;
  document.addEventListener('visibilitychange', () => document.hidden || resume());
  addEventListener('pageshow', ({ persisted }) => persisted && resume());
  showState('');
  if (main().dataset.zone === ZONE) refreshLater(main().dataset.partial === 'true');
  else void refresh('shared');
}

export async function refresh(kind: Refresh): Promise<void> {
  clearTimeout(timer);
  const own = ++latest;
  const { html, problem } = await fetchContent(kind);
  if (own !== latest) return;
  refreshLater(html?.includes('data-partial="true"') ?? false);
  if (html !== undefined) {
    updatePage(html);
    updatedAt = new Date();
  }
  showState(problem ?? '');
}

/** A hidden tab asks for nothing, so it is out of date until its first answer. */
function resume(): void {
  if (Date.now() - Number(updatedAt) > REFRESH_MS + ANSWER_MS) showState('It is being brought up to date.');
  void refresh('fresh');
}

function refreshLater(isPartial: boolean): void {
  timer = setTimeout(() => document.hidden || refresh('shared'), isPartial ? SOON_MS : REFRESH_MS);
}

async function fetchContent(kind: Refresh): Promise<{ html?: string; problem?: string }> {
  try {
    const headers = { [REFRESH_HEADER]: kind, [ZONE_HEADER]: ZONE };
    const response = await fetch(location.href, {
      headers,
      redirect: 'manual',
      signal: AbortSignal.timeout(ANSWER_MS),
    });
    const [text, version] = [await response.text(), response.headers.get(VERSION_HEADER)];
    if (version === null) return { problem: describeForeignAnswer(response) };
    if (version !== document.documentElement.dataset.version)
      return { problem: 'The dashboard has been upgraded. Reload the page.' };
    return response.ok ? { html: text } : { problem: text };
  } catch (error) {
    const isSilent = error instanceof DOMException && error.name === 'TimeoutError';
    return { problem: isSilent ? 'The server does not answer.' : 'The server cannot be reached.' };
  }
}

/** For an answer from what stands before the dashboard: its authentication, or a proxy. */
export function describeForeignAnswer({ status, type }: Response): string {
  const isSignedOut = type === 'opaqueredirect' || [200, 401, 403].includes(status);
  return isSignedOut
    ? 'You are no longer signed in. Sign in again, or open the URL that the command printed.'
    : `The server answered with status ${status}.`;
}

function showState(problem: string): void {
  setText(
    'stale',
    problem && `This page is out of date: it shows ${updatedAt.toLocaleTimeString('en-GB')}. ${problem}`,
  );
  setText('pulse', problem ? 'Not live' : 'Live');
  document.body.classList.toggle('stale', !!problem);
}
