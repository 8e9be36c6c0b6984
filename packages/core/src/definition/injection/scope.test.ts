import 'reflect-metadata';
import { container, Lifecycle } from 'tsyringe';
import { expect, it } from 'vitest';
import { Scope } from './scope.ts';

// Scope relies on private members of tsyringe. These tests fail if an upgrade changes them.

function setUp(lifecycle) {
  class Service {
    isDisposed = false;
    dispose() {
      this.isDisposed = true;
    }
  }
  const root = container.createChildContainer().register(Service, { useClass: Service }, { lifecycle });
  return { root, Service };
}

it.each([
  ['Singleton', true],
  ['ContainerScoped', false],
  ['Transient', false],
])('a %s service is shared among runs, and outlives them: %s', async (lifecycle, isShared) => {
  const { root, Service } = setUp(Lifecycle[lifecycle]);
  const [first, second] = [new Scope(root), new Scope(root)];
  const service = first.container.resolve(Service);
  expect(second.resolve(Service) === service).toBe(isShared);
  await first.dispose();
  expect(service.isDisposed).toBe(!isShared);
});

it.each(['beforeResolution', 'afterResolution'])('calls %s for a singleton that is built already', (interceptor) => {
  const { root, Service } = setUp(Lifecycle.Singleton);
  root.resolve(Service);
  let calls = 0;
  root[interceptor](Service, () => calls++);
  new Scope(root).resolve(Service);
  expect(calls).toBe(1);
});
