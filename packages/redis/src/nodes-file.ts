import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describeThrown, type Logger } from '@operant/core';
import type { Cluster } from 'ioredis';

/** One `host:port` on each line. The file is only a help, so a missing one gives no nodes. */
export function readNodes(file: string): string[] {
  try {
    const lines = readFileSync(file, 'utf8').split('\n');
    return lines.map((line) => line.trim()).filter((line) => /^\S+:\d+$/.test(line));
  } catch {
    return [];
  }
}

export function rememberNodes(cluster: Cluster, file: string, logger: Logger): void {
  let known = readNodes(file).join('\n');
  cluster.on('refresh', () => {
    const nodes = cluster
      .nodes('all')
      .map(({ options }) => `${options.host}:${options.port}`)
      .sort()
      .join('\n');
    if (nodes === known || nodes === '') return;
    known = nodes;
    try {
      // Several processes may share the file, and none may read half of it.
      const draft = `${file}.${randomUUID()}`;
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(draft, `${nodes}\n`);
      renameSync(draft, file);
    } catch (error) {
      logger.warn({}, `Could not write nodesFile. ${describeThrown(error).message}`);
    }
  });
}
