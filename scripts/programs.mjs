// Finds the server programs that tests and benchmarks start, and installs those that are missing.
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { run } from './shell.mjs';

const PACKAGES = {
  'redis-server': { apt: 'redis-server', brew: 'redis' },
  initdb: { apt: 'postgresql', brew: 'postgresql@17' },
  pgbouncer: { apt: 'pgbouncer', brew: 'pgbouncer' },
  openssl: { apt: 'openssl', brew: 'openssl' },
  faketime: { apt: 'faketime', brew: 'libfaketime' },
  // Homebrew has Chromium only as an application, which `locate` knows to look for.
  chromium: { apt: 'chromium', brew: 'chromium' },
  // macOS always has these two.
  ps: { apt: 'procps' },
  script: { apt: 'bsdutils' },
};

/** Debian and Homebrew keep PostgreSQL's server programs off the PATH. */
function folders() {
  const versions = (parent) =>
    (existsSync(parent) ? readdirSync(parent).sort().reverse() : []).map((name) => join(parent, name, 'bin'));
  const kegs = ['/opt/homebrew/opt', '/usr/local/opt']
    .flatMap(versions)
    .filter((folder) => folder.includes('postgresql'));
  return [
    ...versions('/usr/lib/postgresql'),
    ...kegs,
    ...(process.env.PATH ?? '').split(delimiter),
    '/usr/sbin',
    '/Applications',
  ];
}

const ALIASES = {
  chromium: [
    'google-chrome',
    'chromium-browser',
    'Chromium.app/Contents/MacOS/Chromium',
    'Google Chrome.app/Contents/MacOS/Google Chrome',
  ],
};

export const locate = (program) =>
  folders()
    .flatMap((folder) => [program, ...(ALIASES[program] ?? [])].map((name) => join(folder, name)))
    .find((path) => existsSync(path));

export function installMissingPrograms() {
  const missing = Object.keys(PACKAGES).filter((program) => !locate(program));
  if (missing.length === 0) return;
  const manager = locate('apt-get') ? 'apt' : locate('brew') ? 'brew' : undefined;
  if (!manager) {
    console.error(`Install ${missing.join(', ')} and run this again. Neither apt nor Homebrew was found to do it.`);
    process.exit(1);
  }
  const packages = missing.map((program) => PACKAGES[program][manager]);
  console.log(`Installing ${packages.join(', ')} with ${manager}. No system service will be started.`);
  if (manager === 'brew') run('brew', ['install', ...packages]);
  else installWithApt(packages);
}

/** Debian starts and enables a service on install, unless policy-rc.d says no and it is disabled afterwards. */
function installWithApt(packages) {
  const asRoot = (...command) => (process.getuid() === 0 ? run(command[0], command.slice(1)) : run('sudo', command));
  const policy = '/usr/sbin/policy-rc.d';
  const services = packages.filter((name) => /redis|postgres|bouncer/.test(name));
  const folder = mkdtempSync(join(tmpdir(), 'operant-'));
  writeFileSync(
    join(folder, 'install.sh'),
    `set -e
if [ ! -e ${policy} ]; then
  trap 'rm -f ${policy}' EXIT
  printf '#!/bin/sh\\nexit 101\\n' > ${policy} && chmod +x ${policy}
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ${packages.join(' ')}
if [ -d /run/systemd/system ]; then for service in ${services.join(' ')}; do systemctl disable "$service"; done; fi
`,
  );
  asRoot('sh', join(folder, 'install.sh'));
  rmSync(folder, { recursive: true });
}
