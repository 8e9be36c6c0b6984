import { performance } from '../../base/async/node-timers.ts';
import { defined, OperantError } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import { formatDuration, SECOND } from '../../base/time/duration.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import { diagnoseImport } from '../../jobs/unfinished-import.ts';
import type { DoctorOptions } from '../../ports/feature.ts';
import { finding } from '../../ports/finding.ts';
import type { Finding, Store } from '../../ports/store.ts';
import { type Status, status } from '../inspection/status.ts';
import type { AppParts } from '../parts/app-parts.ts';
import { type Attention, type AttentionKind, attention } from './attention.ts';

const SLOW_MS = 20;
const SKEW_MS = 2 * SECOND;

const FIXES: Partial<Record<OperantError['code'], [check: string, fix: string]>> = {
  UNAVAILABLE: ['connection', 'Start the server, or correct the address.'],
  ACCESS_DENIED: [
    'authentication',
    'Correct the user and password, or use one with the rights that the message asks for.',
  ],
  UNSAFE_STORE: ['settings', 'Change the setting that is named with CONFIG SET, and put the same in redis.conf.'],
  NEWER_FORMAT: ['format', 'Upgrade the operant package.'],
};

/** The check under which an item of `app.attention()` is listed, where that is not its kind. */
const CHECKS: Partial<Record<AttentionKind, string>> = {
  'no-operator': 'operators',
  'no-worker': 'workers',
  'paused-queue': 'queues',
  'owed-undo': 'undos',
  'old-transaction': 'vacuum',
};

/** Only these fail a deploy. The processes may well be stopped while `doctor` runs. */
const PROBLEMS: readonly AttentionKind[] = ['diverged', 'owed-undo'];

export async function diagnose(
  parts: AppParts,
  options: DoctorOptions,
  checkReplays: () => Promise<Finding[]>,
): Promise<Finding[]> {
  const { connections, features, settings } = parts;
  checkKeys('doctor()', options, ['allPayloads', 'replay']);
  const checkStore = async (): Promise<Finding[]> => {
    const store = await connections.store();
    const trouble = (await attention(parts)).map(findingOf);
    const isNews = ({ check, level }: Finding): boolean =>
      level !== 'ok' || !trouble.some((other) => other.check === check);
    return [
      ...(await store.driver.reader.diagnose()).filter(isNews),
      ...(await checkTiming(store.driver)),
      ...(await diagnoseImport(store)),
      ...describeProcesses(await status(store, settings.kind)).filter(isNews),
      ...trouble,
      ...(await features.diagnose(options)),
      ...(options.replay ? await checkReplays() : []),
    ];
  };
  const checkTransport = async (): Promise<Finding[]> => (await connections.transport()).diagnose();
  return (
    await Promise.all([checkStore().catch(failure('store')), checkTransport().catch(failure('transport'))])
  ).flat();
}

function failure(part: string): (error: unknown) => Finding[] {
  return (error) => {
    const [check, fix] = (error instanceof OperantError && FIXES[error.code]) || [
      'set-up',
      'Correct the setting that is named.',
    ];
    return [{ check: `${part} ${check}`, level: 'problem', message: describeThrown(error).message, fix }];
  };
}

async function checkTiming(store: Store): Promise<Finding[]> {
  const samples: { trip: number; skew: number }[] = [];
  while (samples.length < 9) {
    const askedAt = performance.now();
    const time = await store.now();
    const trip = performance.now() - askedAt;
    samples.push({ trip, skew: Date.now() - trip / 2 - time });
  }
  const { trip, skew } = defined(samples.sort((a, b) => a.trip - b.trip)[4]);
  const clock = `This machine's clock is ${formatDuration(Math.abs(skew))} ${skew < 0 ? 'behind' : 'ahead of'} the store's.`;
  return [
    finding(
      'latency',
      `A round trip to the store takes ${trip.toFixed(2)} ms.`,
      trip > SLOW_MS && 'Run workers nearer to the store, or raise their concurrency.',
    ),
    finding(
      'clock skew',
      clock,
      Math.abs(skew) > SKEW_MS &&
        "Run NTP on both. Delays count from the store's clock, but a Date made here will be off.",
    ),
  ];
}

function findingOf({ kind, subject, message, remedy }: Attention): Finding {
  const check = kind === 'no-worker' && subject ? 'queues' : (CHECKS[kind] ?? kind);
  return {
    ...finding(check, message, remedy.replaceAll('`', ''), PROBLEMS.includes(kind) ? 'problem' : 'warning'),
    kind,
  };
}

function describeProcesses({ now, operators, workers, lastPassAt }: Status): Finding[] {
  const pass = lastPassAt
    ? `The last pass was ${formatDuration(Math.max(Number(now) - Number(lastPassAt), 0))} ago.`
    : 'There has been no pass.';
  return [
    finding('operators', `${operators.length} running. ${pass}`),
    finding('workers', `${workers.length} running.`),
  ];
}
