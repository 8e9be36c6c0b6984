/** These classes have no decorator metadata, as in a build by esbuild. */
import 'reflect-metadata';
import { Global, Inject, Injectable, Module, Optional, Scope } from '@nestjs/common';
import { INQUIRER } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { Operation, operation, use } from 'operant';
import { Operant, OperantModule, useTestKit } from 'operant/nestjs';
import { expect, it, onTestFinished } from 'vitest';

function moduleOf(metadata, ...decorators) {
  class Own {}
  for (const decorate of [Module(metadata), ...decorators]) decorate(Own);
  return Own;
}

const providing = (value, exports = ['TOKEN'], ...decorators) =>
  moduleOf({ providers: [{ provide: 'TOKEN', useValue: value }], exports }, ...decorators);
const reExporting = (inner) => moduleOf({ imports: [inner], exports: [inner] });

/** Resolves to what an operation and a provider of one module are given for the token. */
async function injected({ imports = [], providers = [], others = [], isOptional = false, withUse = false }) {
  class Service {
    constructor(value) {
      this.value = value;
    }
  }
  class Task extends Operation {
    constructor(value) {
      super();
      this.value = withUse ? use('TOKEN') : value;
    }
    run() {
      return this.value;
    }
  }
  for (const Class of [Service, Task])
    for (const decorate of isOptional ? [Inject('TOKEN'), Optional()] : [Inject('TOKEN')])
      decorate(Class, undefined, 0);
  const host = moduleOf({
    imports: [...imports, OperantModule.forFeature([operation({ name: 'task', tries: 1 })(Task)])],
    providers: [...providers, Service],
  });
  const root = await useTestKit(
    Test.createTestingModule({ imports: [OperantModule.forRoot(), ...others, host] }),
  ).compile();
  onTestFinished(() => root.close());
  await root.init();
  const app = root.get(Operant);
  const record = await app.dispatch('task');
  await app.drain();
  return [await app.result(record), root.get(Service).value];
}

const LAYOUTS = {
  'a re-export': () => ({ others: [providing('other')], imports: [reExporting(providing('right'))] }),
  'two re-exports': () => ({ others: [providing('other')], imports: [reExporting(reExporting(providing('right')))] }),
  'an import, beside a global module': () => ({
    others: [providing('other', ['TOKEN'], Global())],
    imports: [providing('right')],
  }),
  'a global module, beside a private provider': () => ({
    others: [providing('other', []), providing('right', ['TOKEN'], Global())],
  }),
  'its own providers, beside an import': () => ({
    imports: [providing('other')],
    providers: [{ provide: 'TOKEN', useValue: 'right' }],
  }),
};

it.each(Object.keys(LAYOUTS))('gives an operation what a provider of its module gets through %s', async (name) => {
  for (const withUse of [false, true])
    expect(await injected({ ...LAYOUTS[name](), withUse })).toEqual(['right', 'right']);
});

it('gives nothing for an optional token that is private to another module', async () => {
  expect(await injected({ others: [providing('private', [])], isOptional: true })).toEqual([undefined, undefined]);
});

it('tells a transient provider which class it serves', async () => {
  class Logger {
    constructor(inquirer) {
      this.context = inquirer.constructor.name;
    }
  }
  Inject(INQUIRER)(Logger, undefined, 0);
  Injectable({ scope: Scope.TRANSIENT })(Logger);
  expect(await injected({ providers: [{ provide: 'TOKEN', useClass: Logger }] })).toEqual([
    { context: 'Task' },
    { context: 'Service' },
  ]);
});
