import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import type { Caller } from '@operant/core';
import type { DependencyContainer } from 'tsyringe';
import type { Address } from './address.ts';

/** What a thread of the pool is started with. Files are URLs. */
export interface PoolData {
  readonly store: Address;
  /** Those of `createOperant` that can be copied. */
  readonly options: object;
  readonly globs: readonly string[];
  readonly root: string;
  /** The file that makes the app as it is loaded, and so also registers the services. */
  readonly appFile: string | undefined;
  /** The script that the process was started with. */
  readonly entryFile: string | undefined;
  readonly hasOwnContainer: boolean;
  /** Of all the app's classes. */
  readonly names: readonly string[];
  readonly classes: readonly { readonly label: string; readonly name: string; readonly file: string }[];
}

/** What a thread learns from the user's files while it loads them. */
export interface ThreadLoading {
  readonly entryFile: string | undefined;
  container?: DependencyContainer | undefined;
}

/** Registered symbols, because the user's files may load the CommonJS build while the thread's script is ESM. */
export const LOADING: unique symbol = Symbol.for('operant.threadLoading');
export const STOP_LOADING: unique symbol = Symbol.for('operant.stopLoading');

export function fileUrlOf(file: string): string {
  return (file.startsWith('file:') ? file : pathToFileURL(file).href).replace(/\?.*/, '');
}

/** As Node finds it: with its extension, and with links followed. */
export function entryScript(): string | undefined {
  try {
    return fileUrlOf(createRequire(import.meta.url).resolve(process.argv[1] ?? ''));
  } catch {
    return undefined;
  }
}

/**
 * Within a thread, notes the container of an app that the user's files make. The process's own script goes on to start
 * workers and to dispatch, which a thread must not repeat, so loading that one is stopped here.
 */
export function noteAppInThread({ container }: { container?: DependencyContainer }, { file }: Caller): void {
  const loading = (globalThis as { [LOADING]?: ThreadLoading })[LOADING];
  if (!loading) return;
  loading.container ??= container;
  if (file !== undefined && fileUrlOf(file) === loading.entryFile) throw STOP_LOADING;
}
