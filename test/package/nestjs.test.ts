import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { SQLITE } from '../support/backends.ts';
import { filesOf } from '../support/docs.ts';
import { ROOT } from '../support/processes.ts';
import { project } from '../support/projects.ts';

const SHOP = `
  import { type CanActivate, type ExecutionContext, forwardRef, Inject, Injectable, Module, Optional, Scope } from '@nestjs/common';
  import { REQUEST } from '@nestjs/core';
  import { Operation, operation, type RunContext, use } from 'operant';
  import { OperantModule } from 'operant/nestjs';
  import './user';

  @Injectable() export class Database {
    isOpen = false;
    async onApplicationBootstrap() { await new Promise((resolve) => setTimeout(resolve, 300)); this.isOpen = true; }
    onModuleDestroy() { this.isOpen = false; }
  }
  let units = 0;
  @Injectable({ scope: Scope.REQUEST }) export class Unit {
    readonly number = ++units;
    constructor(@Inject(REQUEST) readonly run: RunContext) {}
  }
  @Injectable() export class Orders { constructor(readonly unit: Unit) {} }

  @operation({ name: 'place', tries: 1 })
  export class Place extends Operation<number> {
    @Inject('REGION') region!: string;
    used = use(Database);
    constructor(
      @Inject(forwardRef(() => Database)) readonly database: Database,
      readonly orders: Orders,
      readonly unit: Unit,
      @Optional() @Inject('ABSENT') readonly absent?: string,
    ) { super(); }
    queue() { if (this.payload === 13) this.unit.number; }
    async run() {
      const wasOpen = this.database.isOpen;
      this.logger.info('placing');
      await new Promise((resolve) => setTimeout(resolve, this.payload));
      const shares = [this.orders.unit === this.unit, this.used === this.database, this.unit.run.id === this.id];
      return { unit: this.unit.number, region: this.region, isRight: [...shares, wasOpen, this.database.isOpen, !this.absent].every(Boolean) };
    }
  }

  @Injectable() class Guard implements CanActivate {
    constructor(@Inject('COOKIE') readonly cookie: string) {}
    canActivate(context: ExecutionContext) { return context.switchToHttp().getRequest().headers.cookie === this.cookie; }
  }
  const settings = [{ provide: 'COOKIE', useValue: 'admin' }, { provide: 'PLACE', useValue: JSON.parse(process.env.PLACE ?? '{}') }];
  @Module({ providers: [...settings, { provide: 'REGION', useValue: 'other' }], exports: ['COOKIE', 'PLACE'] }) class Settings {}
  @Module({ providers: [Database], exports: [Database] }) class Storage {}
  @Module({ imports: [Storage, OperantModule.forFeature([Place])], providers: [Unit, Orders, { provide: 'REGION', useValue: 'eu' }] }) class Shop {}
  @Module({
    imports: [
      OperantModule.forRootAsync({
        imports: [Settings],
        inject: ['PLACE'],
        useFactory: async (place: object) => ({ ...place, operator: true, worker: { concurrency: 3 } }),
        dashboard: { path: 'admin/jobs', guard: Guard, imports: [Settings] },
      }),
      Shop,
    ],
  })
  export class ShopModule {}
  @Module({ imports: [OperantModule.forRoot(), OperantModule.forFeature([Place])], providers: [Database] }) export class Incomplete {}`;

const entity = (name, other) => `
  import { ${other} } from './${other.toLowerCase()}';
  const Column = (): PropertyDecorator => () => {};
  export class ${name} { @Column() other!: ${other}; folder = __dirname; }`;

const MAIN = `
  import { NestFactory } from '@nestjs/core';
  import { Test } from '@nestjs/testing';
  import { Operant, useTestKit } from 'operant/nestjs';
  import type { TestApp } from 'operant/testing';
  import { Database, Incomplete, Place, ShopModule } from './shop';

  const scripts: Record<string, () => Promise<unknown>> = {
    async serve() {
      const app = await NestFactory.create(ShopModule);
      await app.enableShutdownHooks().listen(0, '127.0.0.1');
      return app.getUrl();
    },
    incomplete: () => NestFactory.createApplicationContext(Incomplete, { logger: false, abortOnError: false }).catch((error) => error.message),
    async kit() {
      const module = await useTestKit(Test.createTestingModule({ imports: [ShopModule] })).overrideProvider(Database).useValue({ isOpen: true }).compile();
      const faked = await (await useTestKit(Test.createTestingModule({ imports: [Incomplete] }), { fakes: [[Place, 'faked']] }).compile()).init();
      return Promise.all([module, faked].map(async (own) => {
        const operant = own.get<TestApp>(Operant);
        const record = await operant.schedule(Place, '1d', 0);
        await operant.advance('1d');
        return operant.result(record).finally(() => own.close());
      }));
    },
  };
  scripts[process.argv[2]!]!().then((outcome) => console.log('outcome', JSON.stringify(outcome)));`;

describe('a Nest app that tsc has built as CommonJS', () => {
  async function built() {
    const compilerOptions = {
      module: 'nodenext',
      target: 'es2023',
      strict: true,
      experimentalDecorators: true,
      emitDecoratorMetadata: true,
      skipLibCheck: true,
      types: ['node'],
      outDir: 'dist',
    };
    const own = project({
      'package.json': {},
      'tsconfig.json': { compilerOptions, include: ['*.ts'] },
      'shop.ts': SHOP,
      'main.ts': MAIN,
      // As entities do, these import each other, which only works as CommonJS.
      'user.ts': entity('User', 'Address'),
      'address.ts': entity('Address', 'User'),
      'built.config.mjs':
        "import { operantOf } from 'operant/nestjs'; import { ShopModule } from './dist/shop.js'; export default operantOf(ShopModule);",
      'operant.config.ts': filesOf('docs/guides/nestjs.md')
        ['operant.config.ts'].replaceAll('AppModule', 'ShopModule')
        .replace('src/app.module.js', 'shop'),
    });
    expect((await own.node([join(ROOT, 'node_modules/typescript/bin/tsc')]).exit).stdout).toBe('');
    return own;
  }

  it('injects, logs, guards the dashboard, and runs work only while its providers are up, also under the operant command', async () => {
    const { node, cli } = await built();
    const env = { PLACE: JSON.stringify(SQLITE.fresh()) };
    const command = async (...args) => (await cli(args, { env }).exit).stdout;
    const show = async (id) => JSON.parse(await command('show', id, '--json'));
    const [first, hooked] = [await command('dispatch', 'place', '0'), await command('dispatch', 'place', '13')];
    expect(await show(first)).toMatchObject({ state: 'scheduled' });
    expect(JSON.parse(await command('status', '--json', '--config', 'built.config.mjs'))).toMatchObject({
      workers: [],
    });

    const server = node(['dist/main.js', 'serve'], { env });
    await server.prints(/outcome "http/);
    await server.prints(/\[Operant\].*placing/);
    await server.prints(/place has failed: Unit lives.*\n {4}at /s);
    const url = `${/outcome "(.*)"/.exec(server.output())[1]}/admin/jobs`;
    const ask = (query, method, cookie = 'admin') => fetch(url + query, { method, headers: { cookie } });
    expect([
      (await ask('', 'GET', 'guest')).status,
      (await ask('?do=pauseQueue&queue=x', 'POST', 'guest')).status,
    ]).toEqual([403, 403]);
    expect(await (await ask('?do=pauseQueue&queue=x', 'POST')).json()).toMatchObject({
      message: expect.stringContaining('Paused'),
    });
    expect(await (await ask(`?view=operation&id=${hooked}`, 'GET')).text()).toContain('Unit lives for one run');

    const slow = await command('dispatch', 'place', '1500');
    await server.prints(/placing.*placing/s);
    server.signal('SIGTERM');
    await server.exit;
    const results = (await Promise.all([first, slow].map(show))).map(({ result }) => result);
    expect(results).toEqual([1, 2].map((unit) => ({ unit, region: 'eu', isRight: true })));
    expect(await command('execute', 'place', '0', '--json')).toContain('"isRight":true');

    expect((await node(['dist/main.js', 'incomplete']).exit).stdout).toContain(
      'Parameter 2 of the constructor of Place needs Orders, which the module that has its forFeature() neither provides nor imports',
    );
    expect((await node(['dist/main.js', 'kit']).exit).stdout).toBe(
      'outcome [{"unit":1,"region":"eu","isRight":true},"faked"]',
    );
  });
});
