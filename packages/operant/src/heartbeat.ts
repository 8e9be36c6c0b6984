/** The entry point of the heartbeat thread. */
import { workerData } from 'node:worker_threads';
import { type WatchdogData, watchMainThread } from '@operant/core';
import { openStore } from './drivers.ts';
import type { ThreadData } from './thread.ts';

const data = workerData as WatchdogData;
const { address, namespace } = data.store as ThreadData;
const quiet = (): void => {};

void watchMainThread(data, () =>
  openStore(address, namespace, { debug: quiet, info: quiet, warn: quiet, error: quiet }),
);
