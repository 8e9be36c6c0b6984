import { createStandIn } from '@operant/core';
import type { StandIn, WatchdogData } from '@operant/core/pulse';
import { openStore } from './drivers.ts';
import type { ThreadData } from './thread.ts';

const quiet = (): void => {};

export function standInFor(data: WatchdogData): StandIn {
  const { address, namespace } = data.store as ThreadData;
  return createStandIn(data, () =>
    openStore(address, namespace, { debug: quiet, info: quiet, warn: quiet, error: quiet }),
  );
}
