import { chmodSync, chownSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { startPostgres } from '@operant/servers';
import { execa } from 'execa';
import { expect, it } from 'vitest';
import { appOn, define, runningApp } from '../support/apps.ts';
import { owned } from '../support/backends.ts';

const Task = define('task', { run: () => 'ran' });
const runsOn = async (store) => {
  const app = await runningApp({ store }, [Task]);
  expect(await app.result(await app.dispatch(Task))).toBe('ran');
  await app.close();
  return app.location;
};

it('connects through a socket, with each way of writing its folder', async () => {
  const { url, port, folder } = await owned(startPostgres(['fsync=off', 'unix_socket_directories=..']));
  const { username, password } = new URL(url);
  for (const rest of [
    `/postgres?host=${folder}&port=${port}`,
    `?host=${folder}&port=${port}`,
    `${encodeURIComponent(folder)}:${port}/postgres`,
  ])
    expect(await runsOn(`postgres://${username}:${password}@${rest}`)).toContain(`at ${folder}:${port}`);
});

it('names the ways out for a certificate that is not trusted, and each of them works', async () => {
  const server = await owned(startPostgres(['fsync=off']));
  const [key, cert] = ['server.key', 'server.crt'].map((name) => join(server.folder, 'data', name));
  await execa`openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout ${key} -out ${cert}`;
  const { uid, gid } = statSync(server.folder);
  chmodSync(key, 0o600);
  chownSync(key, uid, gid);
  const refusal = (query) => expect(appOn({ store: `${server.url}?${query}` }, []).counts()).rejects;
  await refusal('sslmode=require').toThrow('Turn TLS on in the server');
  await execa('sh', ['-c', 'echo ssl=on >> data/postgresql.conf'], { cwd: server.folder });
  await server.kill().then(() => server.start());

  await refusal('sslmode=require').toThrow(/sslrootcert.*no-verify/);
  await refusal('sslrootcert=/no/such/file').toMatchObject({
    code: 'INVALID_CONFIG',
    message: expect.stringContaining('sslrootcert'),
  });
  for (const query of ['sslmode=no-verify', `sslmode=verify-full&sslrootcert=${cert}`])
    await runsOn(`${server.url}?${query}`);
});
