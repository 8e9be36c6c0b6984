import { createBackupHeartbeat } from '@operant/core';
import type { BackupHeartbeat, HeartbeatThreadData } from '@operant/core/pulse';
import { openStore } from './drivers.ts';
import type { ThreadData } from './heartbeat-settings.ts';

const quiet = (): void => {};

export function backupHeartbeatFor(data: HeartbeatThreadData): BackupHeartbeat {
  const { address, namespace } = data.store as ThreadData;
  return createBackupHeartbeat(data, () =>
    openStore(address, namespace, { debug: quiet, info: quiet, warn: quiet, error: quiet }),
  );
}
