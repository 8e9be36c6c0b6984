/** The entry point of the heartbeat thread. */
import { workerData } from 'node:worker_threads';
import { type WatchdogData, watchPulse } from '@operant/core/pulse';

const data = workerData as WatchdogData;

void watchPulse(data, async () => (await import('./stand-in.ts')).standInFor(data));
