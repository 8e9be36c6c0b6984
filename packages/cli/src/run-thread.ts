/** The script of the threads that run classes with `isolate: 'thread'`. It is in this package for the sake of the TypeScript loader. */
import 'reflect-metadata';
import { fileURLToPath } from 'node:url';
import type { ThreadApp, ThreadTask } from '@operant/core';
import { loadThreadApp, type PoolData } from '@operant/operant/thread-app';
import { Piscina } from 'piscina';
import { enableTypeScript } from './typescript/loader.ts';

async function load(data: PoolData): Promise<ThreadApp> {
  const source = [data.appFile, ...data.classes.map(({ file }) => file)].find((file) =>
    /\.[cm]?tsx?$/.test(file ?? ''),
  );
  if (source) await enableTypeScript(fileURLToPath(source));
  return loadThreadApp(data);
}

const loaded = load(Piscina.workerData);
// Each task reports a failure.
loaded.catch(() => {});

/** With no task, it only loads the classes and checks them. */
export default async function runTask(task: ThreadTask | undefined): Promise<void> {
  const app = await loaded;
  await (task ? app.perform(task) : app.check());
}
