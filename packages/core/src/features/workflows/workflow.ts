import type { Eventual } from '../../base/async/eventual.ts';
import { sleep } from '../../base/async/waiting.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { RunHandle, RunWorkflow, UserCode } from '../../execution/run-handle.ts';
import type { Ending } from '../../model/endings.ts';
import { cleanUp } from './cleanup/clean-up.ts';
import { startAfresh } from './continue.ts';
import { Journal } from './journal/journal.ts';
import { reportPassedOver } from './messages/passed-over.ts';
import type { ChildSource } from './methods.ts';
import { WorkflowMethods } from './methods.ts';
import type { Purpose } from './replay/replay.ts';
import { Replay } from './replay/replay.ts';
import { GO_ON, waitingForCode } from './replay/suspend.ts';

/** The workflow of one attempt: its journal, the replay over it, and what those make of the way in which `run()` ends. */
export class Workflow implements RunWorkflow {
  readonly #ofRun: WorkflowMethods;
  #ofOnFailure: { readonly instance: object; readonly methods: WorkflowMethods } | undefined;

  constructor(
    private readonly run: RunHandle,
    private readonly children: () => ChildSource,
    purpose: Purpose = run.row.features?.cleanup ? 'undo' : 'work',
  ) {
    this.#ofRun = new WorkflowMethods(new Replay(run, new Journal(run), purpose), children);
  }

  /** That of the code which is being called now. */
  get replay(): Replay {
    return (this.#ofOnFailure?.methods ?? this.#ofRun).replay;
  }

  methodsOf(instance: object): WorkflowMethods {
    return instance === this.#ofOnFailure?.instance ? this.#ofOnFailure.methods : this.#ofRun;
  }

  onSettled(thrown?: { readonly error: unknown }): void {
    const { replay } = this;
    if (replay.isInert) return;
    if (replay.isLeft) replay.onLateCode();
    else if (thrown && this.run.verdict !== GO_ON) this.#onThrown(replay, thrown.error);
    else replay.hasReturned = true;
  }

  review(ending: Ending): Eventual<Ending> {
    const { replay, run } = this;
    const { continuation } = this.#ofRun;
    const isDone = continuation ? ending === GO_ON : ending.kind === 'finished' && replay.hasReturned;
    if (!isDone || !run.isRunning) return ending;
    if (run.row.features?.inbox) reportPassedOver(replay);
    const hasNothingLeft = replay.closing.isEmpty && replay.unsettled.isEmpty;
    if (!continuation && replay.isQuiet && replay.unmet.required.size === 0 && hasNothingLeft) return ending;
    return this.#endRun(replay, ending).catch((error: unknown) => ({ kind: 'threw', error: describeThrown(error) }));
  }

  cleanUp(inMiddleware: (work: (code: UserCode) => unknown) => unknown): Promise<void> {
    const { replay } = this.#ofRun;
    const beforeOnFailure = (instance: object): void => {
      this.#ofOnFailure = {
        instance,
        methods: new WorkflowMethods(new Replay(this.run, replay.journal, 'onFailure'), this.children),
      };
    };
    return cleanUp({ replay, beforeOnFailure }, inMiddleware);
  }

  /** A stored error that escapes where an earlier attempt went on shows that the code has changed. Any other would only be met again. */
  #onThrown(replay: Replay, error: unknown): void {
    const { run } = this;
    replay.hasThrown = true;
    if (!replay.journal.isLoaded || run.verdict?.kind === 'postponed') return;
    const finality = replay.errors.finalityOf(error);
    const isSuspect = finality === 'stored' || !!replay.unmet.lostClass;
    const divergence =
      isSuspect && replay.unmet.divergence(`threw a stored error (${describeThrown(run.cause ?? error).message})`);
    if (divergence) run.verdict = waitingForCode(run, divergence);
    else if (finality && !run.verdict)
      [run.verdict, run.cause] = [{ kind: 'failed', error: describeThrown(error) }, error];
  }

  /** `run()` has returned, or asks to start afresh. That stands once it has met the whole journal, and the losers of its races are closed. */
  async #endRun(replay: Replay, ending: Ending): Promise<Ending> {
    const { run } = this;
    const { continuation } = this.#ofRun;
    await replay.untilQuiet();
    while (replay.unmet.required.size > 0 && replay.suspender.msBeforeDiverging > 0) {
      await sleep(replay.suspender.msBeforeDiverging);
      await replay.untilQuiet();
    }
    await replay.closing.settled();
    if ((run.verdict ?? ending) !== ending || !run.isRunning) return run.verdict ?? ending;
    const divergence = replay.unmet.divergence(continuation ? 'called continueWith()' : 'returned');
    if (divergence) return waitingForCode(run, divergence);
    if (!replay.unsettled.isEmpty) {
      // The undos belong after the errors that `run()` has gone on from.
      await replay.errors.store(undefined);
      await replay.unsettled.undoAll().catch((error: unknown) => replay.failTry(error));
      if ((run.verdict ?? ending) !== ending || !run.isRunning) return run.verdict ?? ending;
    }
    return continuation ? startAfresh(replay, continuation.payload) : ending;
  }
}
