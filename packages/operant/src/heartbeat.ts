/** The entry point of the heartbeat thread. */
import { workerData } from 'node:worker_threads';
import { type HeartbeatThreadData, watchPulse } from '@operant/core/pulse';

const data = workerData as HeartbeatThreadData;

void watchPulse(data, async () => (await import('./backup-heartbeat.ts')).backupHeartbeatFor(data));
