import { performance } from '../../base/async/node-timers.ts';
import { defined, OperantError } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import { formatDuration, SECOND } from '../../base/time/duration.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { Connections } from '../../commit/connections.ts';
import { diagnoseImport } from '../../jobs/unfinished-import.ts';
import type { DoctorOptions } from '../../ports/feature.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import { finding } from '../../ports/finding.ts';
import type { Finding, Store } from '../../ports/store.ts';
import { type Status, status } from './status.ts';

const SLOW_MS = 20;
const SKEW_MS = 2 * SECOND;

const FIXES: Partial<Record<OperantError['code'], [check: string, fix: string]>> = {
  UNAVAILABLE: ['connection', 'Start the server, or correct the address.'],
  ACCESS_DENIED: [
    'authentication',
    'Correct the user and password, or use one with the rights that the message asks for.',
  ],
  UNSAFE_STORE: ['eviction', 'Run CONFIG SET maxmemory-policy noeviction, and put the same in redis.conf.'],
  NEWER_FORMAT: ['format', 'Upgrade the operant package.'],
};

export async function diagnose(
  connections: Connections,
  features: FeatureSet,
  kind: Status['store'],
  options: DoctorOptions,
  checkReplays: () => Promise<Finding[]>,
): Promise<Finding[]> {
  checkKeys('doctor()', options, ['allPayloads', 'replay']);
  const checkStore = async (): Promise<Finding[]> => {
    const store = await connections.store();
    return [
      ...(await store.driver.reader.diagnose()),
      ...(await checkTiming(store.driver)),
      ...(await diagnoseImport(store)),
      ...checkProcesses(await status(store, kind)),
      ...(await features.diagnose(options)),
      ...(options.replay ? await checkReplays() : []),
    ];
  };
  const checkTransport = async (): Promise<Finding[]> => (await connections.transport()).diagnose();
  const parts = await Promise.all([checkStore().catch(failure('store')), checkTransport().catch(failure('transport'))]);
  return parts.flat();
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

function checkProcesses({ now, operators, workers, queues, lastPassAt, hasCrontab }: Status): Finding[] {
  const sincePass = lastPassAt ? now.getTime() - lastPassAt.getTime() : Infinity;
  const pass = lastPassAt
    ? `The last pass was ${formatDuration(Math.max(sincePass, 0))} ago.`
    : 'There has been no pass.';
  const noOperator = operators.length === 0 && !hasCrontab;
  const unserved = queues.filter(({ counts, workers }) => workers === 0 && counts.scheduled + counts.queued > 0);
  return [
    finding(
      'operators',
      `${operators.length} running. ${pass}`,
      noOperator && 'Start one with operant operator, or run operant queue from a crontab.',
    ),
    finding('workers', `${workers.length} running.`, workers.length === 0 && 'Start one with operant worker.'),
    ...queues
      .filter(({ paused }) => paused)
      .map(({ name }) => finding('queues', `The queue ${name} is paused.`, `Run operant queues resume ${name}`)),
    ...unserved.map(({ name, counts }) => {
      const message = `No worker serves the queue ${name}, which has ${counts.queued} queued and ${counts.scheduled} scheduled.`;
      return finding('queues', message, `Start one with operant worker --queues ${name}`);
    }),
  ];
}
