import type { App } from '@operant/core';
import { LOG_STREAM_VARIABLE } from '@operant/operant/logger';
import type { Command } from 'commander';
import { findConfig, loadConfig, noConfig } from './config.ts';

export interface SessionOptions {
  /** For commands that keep running: their output is their log. */
  readonly logsToStdout?: boolean;
}

/** Loads the app that the command is about, and closes it afterwards. */
export async function withApp(
  command: Command,
  work: (app: App) => Promise<void>,
  options: SessionOptions = {},
): Promise<void> {
  const path = findConfig(command.optsWithGlobals<{ config?: string }>().config);
  if (!path) throw noConfig();
  if (options.logsToStdout) process.env[LOG_STREAM_VARIABLE] = 'stdout';
  const app = await loadConfig(path);
  delete process.env[LOG_STREAM_VARIABLE];
  try {
    await work(app);
  } finally {
    await app.close();
  }
}
