import { statSync, writeFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { describe, expect, it } from 'vitest';
import { appOn } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

describe.each(BACKENDS)('an empty store on $name', (backend) => {
  it('lets ten processes start at once', async () => {
    const { cli } = deployment(backend.fresh());
    const exits = await Promise.all(Array.from({ length: 10 }, (_, n) => cli(n % 2 ? 'migrate' : 'queue')));
    expect(exits.map(({ exitCode, stderr }) => [exitCode, stderr])).toEqual(Array(10).fill([0, '']));
  });

  it('lets ten apps migrate in the same instant', async () => {
    const place = backend.fresh();
    const outcomes = await Promise.allSettled(Array.from({ length: 10 }, () => appOn(place, []).migrate()));
    expect(outcomes).toEqual(Array(10).fill({ status: 'fulfilled', value: undefined }));
  });
});

describe('the SQLite file', () => {
  const pathOf = ({ store }) => store.slice('sqlite:'.length);

  it('is for its owner alone, in WAL mode, and refused in a newer format', async () => {
    const place = SQLITE.fresh();
    await appOn(place, []).migrate();
    expect(['', '-wal'].map((suffix) => statSync(pathOf(place) + suffix).mode & 0o777)).toEqual([0o600, 0o600]);
    const file = new Sqlite(pathOf(place));
    expect(file.pragma('journal_mode', { simple: true })).toBe('wal');
    file.exec(`UPDATE operant_${place.namespace}_format SET version = 99`).close();
    await expect(appOn(place, []).counts()).rejects.toMatchObject({ code: 'NEWER_FORMAT' });
  });

  it('is named in the error when it is not a database', async () => {
    const place = SQLITE.fresh();
    writeFileSync(pathOf(place), 'notes '.repeat(100));
    await expect(appOn(place, []).worker().start()).rejects.toThrow(`${pathOf(place)}: file is not a database`);
  });
});
