import { type App, within } from '@operant/core';
import { type LogSink, redirectLogs } from '@operant/operant/logger';
import { IS_BRIEF } from '@operant/operant/settings';
import type { Command } from 'commander';
import { findConfig, loadConfig, noConfig } from './config.ts';
import { homeApp } from './home.ts';

const CLOSE_MS = 500;

export interface SessionOptions {
  /** Refuse to go on with no config file. Otherwise the command is about the user's own store of shell commands. */
  readonly needsConfig?: boolean;
  /** Set for an Operator or a worker that stays running. */
  readonly isServing?: boolean;
  readonly logTo?: LogSink | undefined;
}

export function givenConfig(command: Command): string | undefined {
  return command.optsWithGlobals<{ config?: string }>().config;
}

export function configOf(command: Command): string | undefined {
  return findConfig(givenConfig(command));
}

/** Loads the app that the command is about, and closes it afterwards. */
export function withApp(
  command: Command,
  work: (app: App) => Promise<void>,
  options: SessionOptions = {},
): Promise<void> {
  return withAppAt(configOf(command), work, options);
}

export async function withAppAt(
  config: string | undefined,
  work: (app: App) => Promise<void>,
  options: SessionOptions = {},
): Promise<void> {
  if (!config && options.needsConfig) throw noConfig();
  redirectLogs(options.logTo);
  if (!options.isServing) Object.assign(globalThis, { [IS_BRIEF]: true });
  const app = config ? await loadConfig(config) : homeApp();
  try {
    await work(app);
  } finally {
    // The command's own calls have ended. Those of an aborted run must not hold up the exit.
    await within(CLOSE_MS, app.close());
  }
}
