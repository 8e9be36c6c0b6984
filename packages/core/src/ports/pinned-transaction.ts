/**
 * A user's transaction as it was at the moment of a call. The call goes on later, and its connection may by then be in
 * another transaction, so a store writes only if the connection is still in this one.
 */
export interface PinnedTransaction {
  /** Called when the call has ended. It never rejects. */
  release(): Promise<void> | void;
}

/** Is given the option `tx`, before the call awaits anything. So it cannot wait for the store, or for a driver to load. */
export type PinTransaction = (tx: unknown) => PinnedTransaction;
