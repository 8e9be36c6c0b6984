import { describeThrown, fault } from '@operant/core';
import Sqlite from 'better-sqlite3';

/** Kept from the collector, which would close them. */
const held: Sqlite.Database[] = [];

/** Takes a lock for the life of this process, if it is free. The system releases it however the process ends. */
export function tryLock(path: string): boolean {
  try {
    held.push(new Sqlite(path, { timeout: 0 }).exec('PRAGMA journal_mode = OFF; BEGIN IMMEDIATE'));
    return true;
  } catch (error) {
    if (describeThrown(error).code === 'SQLITE_BUSY') return false;
    throw fault('INVALID_CONFIG', `Cannot lock ${path}`, error);
  }
}
