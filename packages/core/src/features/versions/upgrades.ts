import { invalid, OperantError } from '../../base/errors.ts';
import { checkInteger, checkName } from '../../base/input/checks.ts';
import { describeThrown } from '../../base/values/thrown.ts';

// biome-ignore lint/suspicious/noExplicitAny: an old payload has no type in today's code, and its upgrade may state one.
type Upgrade = (payload: any) => NoPromise;
type NoPromise = (object & { then?: never }) | string | number | bigint | boolean | null | undefined;

export interface VersionOptions {
  /** Of the payload. Raise it when stored payloads would no longer fit. Default 1. */
  version?: number;
  /** By version, a function that makes a payload of the next version from one of that. */
  upgrade?: Readonly<Record<number, Upgrade>>;
  /** Names that the class had before. Operations stored under them are still its own. */
  formerNames?: readonly string[];
}

export interface VersionHistory {
  readonly version: number;
  readonly upgrades: ReadonlyMap<number, Upgrade>;
  readonly formerNames: readonly string[];
}

export function parseVersionHistory(
  { version = 1, upgrade = {}, formerNames = [] }: VersionOptions,
  label: string,
): VersionHistory {
  checkInteger(`version in ${label}`, version, 1, Infinity);
  const upgrades = new Map(Object.entries(upgrade ?? {}).map(([from, step]) => [Number(from), step]));
  // The oldest may be left out, once nothing that old is stored.
  const needed = Array.from(
    { length: Math.max(upgrades.size, Math.min(version - 1, 1)) },
    (_, index) => version - 1 - index,
  );
  if (typeof upgrade !== 'object' || needed.some((from) => from < 1 || typeof upgrades.get(from) !== 'function')) {
    const rule = `must have a function for each version before ${version}, with no gap: { version: 2, upgrade: { 1: (old) => … } }.`;
    throw invalid(`upgrade in ${label}`, upgrade, rule);
  }
  if (!Array.isArray(formerNames)) throw invalid(`formerNames in ${label}`, formerNames, 'must be a list of names.');
  return { version, upgrades, formerNames: formerNames.map((name) => checkName(`A former name of ${label}`, name)) };
}

/** Brings a stored payload up to the class's version. What is stored stays as it is. */
export function upgraded(
  { version, upgrades }: VersionHistory,
  stored: unknown,
  storedVersion: number,
  label: string,
): unknown {
  let payload = stored;
  for (let from = storedVersion; from !== version; from++) {
    const refuse = (problem: string, details?: { cause: unknown }): OperantError =>
      new OperantError(
        'INVALID_PAYLOAD',
        `The payload has version ${storedVersion}, and ${label} has ${version}. ${problem}`,
        details,
      );
    const upgrade = upgrades.get(from);
    if (!upgrade) throw refuse(`It has no upgrade from ${from}.`);
    try {
      payload = upgrade(payload);
    } catch (cause) {
      throw refuse(`Its upgrade from ${from} threw: ${describeThrown(cause).message}`, { cause });
    }
    if (payload instanceof Promise)
      throw refuse(`Its upgrade from ${from} returned a promise, but must be synchronous.`);
  }
  return payload;
}
