import {
  buildParts,
  definedInThread,
  definitionOf,
  describeThrown,
  OperantError,
  type OperationClass,
  ThreadApp,
} from '@operant/core';
import { settingsOf } from './create.ts';
import { discover } from './discover.ts';
import { LOADING, type PoolData, STOP_LOADING, type ThreadLoading } from './thread-data.ts';

export type { PoolData } from './thread-data.ts';

/** Within a thread of the pool: loads the user's files, and makes an app on the same store with the classes and services that they define. */
export async function loadThreadApp(data: PoolData): Promise<ThreadApp> {
  const loading: ThreadLoading = { entryFile: data.entryFile };
  Object.assign(globalThis, { [LOADING]: loading });
  const defined = definedInThread(true) as OperationClass[];
  const find = (name: string): OperationClass | undefined =>
    defined.find((Class) => definitionOf(Class).policy.name === name);

  if (data.appFile) await load(data.appFile);
  if (data.globs.length > 0) await discover(data.globs, data.root);
  for (const { label, name, file } of data.classes) {
    // Loading the process's script would repeat all that it does, unless it can be stopped where it makes the app.
    if (!find(name) && file !== data.entryFile) await load(file);
    if (find(name)) continue;
    const cause =
      file === data.entryFile && !data.appFile
        ? `it is defined in ${file}, the script of the process. A thread can load that only up to a createOperant() at its top level, and here the call is within a function, as it is in a bundle of webpack. Put the class in a file, or a bundle, that can be imported by itself`
        : `loading ${file} does not define it. Define it at the top level of a file that can be imported by itself`;
    throw new OperantError('INVALID_CLASS', `${label} runs in a thread, but ${cause}.`);
  }
  if (data.hasOwnContainer && !loading.container)
    throw new OperantError(
      'INVALID_CONFIG',
      'The app has a container of its own, which a thread cannot get. Call createOperant() at the top level of a file.',
    );

  const operations = data.names.flatMap((name) => find(name) ?? []);
  // The worker has checked the store already.
  const settings = settingsOf(
    { ...data.options, acceptDataLoss: true, operations, container: loading.container },
    data.store,
  );
  return new ThreadApp(buildParts({ ...settings, thread: undefined }));
}

async function load(file: string): Promise<void> {
  try {
    await import(file);
  } catch (cause) {
    if (cause !== STOP_LOADING)
      throw new OperantError('INVALID_CONFIG', `Could not load ${file}: ${describeThrown(cause).message}`, { cause });
  }
}
